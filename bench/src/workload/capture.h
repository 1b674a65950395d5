/* Makes a test of the output of `redis-cli monitor`.
 *
 * A transaction becomes one entry. Commands that a script ran are left out, since the script runs them again.
 * Commands about the connection itself (SELECT, AUTH, SUBSCRIBE ...) are left out and counted; each job
 * remembers its database. */
#pragma once

#include "workload/test.h"

/* Closes `file`. */
bool capture_compile(struct test *test, struct template_context context, int file, struct failure *failure);

/* Sets the clients and threads that the test's capture calls for. */
bool capture_settle_clients(struct test *test, struct options *options, struct failure *failure);
