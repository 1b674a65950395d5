/* The reporter thread: takes each test through connecting, warm-up and measuring, and tells the consumers. */
#pragma once

#include "run/consumer.h"

enum exit_status run_tests(const struct plan *plan, const struct consumer *consumers, struct failure *failure);
