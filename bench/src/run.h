/* The reporter thread: takes each test through connecting, warm-up and measuring, and writes what comes of it. */
#pragma once

#include "records.h"

enum exit_status run_tests(const struct plan *plan, struct records *records, struct failure *failure);
