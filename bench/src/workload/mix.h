/* Compiles the --command flags into a test. Each is a job, except that those which must reach one node together, as
 * a transaction's do, are joined into one. */
#pragma once

#include "workload/test.h"

bool mix_compile(struct test *test, const struct template_context *context, struct failure *failure);
