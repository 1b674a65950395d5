/* Reads the output of `redis-cli monitor` into a test.
 *
 * A transaction becomes one job. Commands that a script ran are left out, since the script runs them again.
 * Commands about the connection itself (SELECT, AUTH, SUBSCRIBE ...) are left out and counted; each job
 * remembers its database. */
#pragma once

#include "workload/test.h"

/* Cuts `text` into lines in place. */
bool capture_compile(struct test *test, struct template_context context, struct buffer *text, struct failure *failure);
