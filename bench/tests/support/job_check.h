/* What must hold for every compiled job: each request fits max_size, hiredis reads it as one array of strings, a
 * cluster key is one of those strings, and patching an earlier copy gives the same bytes as writing anew. */
#pragma once

#include "workload/workload.h"

/* Checks the job for these numbers. Appends its words to `words`, with spaces, and " ; " between commands. */
void job_check(const struct job *job, const struct values *values, const uint64_t *numbers, struct buffer *words);
/* Checks a few draws of each job of the test. */
void job_check_test(const struct test *test, struct source *source);
/* Like job_check(), for an entry of a replay. */
void job_check_entry(const struct test *test, size_t index, uint64_t variant, bool hurried, struct buffer *words);
