/* The tests that a command line asks for, compiled and ready to run. Read-only once built. */
#pragma once

#include "workload/test.h"

struct workload {
    struct keys keys;
    struct values values;
    struct dataset dataset;
    struct buffer scripts[LIMIT_SCRIPTS];
    struct buffer library; /* of functions, for -t fcall */
    char shas[LIMIT_SCRIPTS][SHA_SIZE];
    struct test *tests;
    size_t test_count;
    struct failure ignored; /* a name after -t that is no test, while others are */
};

/* After a failure too, the workload must be given to workload_free(). */
bool workload_build(struct workload *workload, const struct options *options, struct failure *failure);
void workload_free(struct workload *workload);
bool workload_numbers_writes(const struct workload *workload);
/* For compiling a test, whose names and description are still to be set. */
struct template_context workload_context(struct workload *workload, const struct options *options);
/* Adds to a test's `plan` record what its `start` record does not say. */
void workload_describe(const struct test *test, const struct options *options, struct buffer *out);
