/* The line on a terminal that shows how far a test has come. */
#pragma once

#include "run/consumer.h"

/* `state` is a bool that says whether to show it. */
bool progress_consume(void *state, const struct event *event);
