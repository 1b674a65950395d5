/* The tests that a command line asks for, compiled and ready to run. Read-only once built. */
#pragma once

#include "template.h"

struct test {
    struct buffer title;
    struct command_names commands;
    struct description description; /* empty without --check or --fill */
    struct job *jobs;
    size_t job_count;
    uint64_t weights[LIMIT_MIX]; /* of a mix */
    struct lottery mix;
    bool fills; /* each job runs as often as its weight */

    /* A replay takes its jobs by turn. `times` are their seconds from the start, and `period` is a whole pass. */
    bool replays;
    double *times, period;
    uint64_t skipped_lines;

    double requests_per_job; /* on average, without the SETs that follow misses */
    size_t most_variables, largest_job;
    bool has_sequences, needs_places, needs_quotas, names_one_key;
};

struct workload {
    struct keys keys;
    struct values values;
    struct buffer scripts[LIMIT_SCRIPTS];
    char shas[LIMIT_SCRIPTS][SHA_SIZE];
    struct test *tests;
    size_t test_count;
    struct failure ignored; /* a name after -t that is no test, while others are */
};

/* After a failure too, the workload must be given to workload_free(). */
bool workload_build(struct workload *workload, const struct options *options, struct failure *failure);
void workload_free(struct workload *workload);
/* For compiling a test, whose names and description are still to be set. */
struct template_context workload_context(const struct workload *workload, const struct options *options);
/* Adds to a test's `plan` record what its `start` record does not say. */
void workload_describe(const struct test *test, const struct options *options, struct buffer *out);

/* Appends a zeroed job, which moves the others. */
struct job *test_add_job(struct test *test);
/* Works out the fields that follow from the jobs, once all are added. */
void test_summarize(struct test *test, const struct options *options);
void test_free(struct test *test);
/* The number of jobs in a run of the test, or NEVER if time ends it. A sequence is never cut short. */
uint64_t test_job_budget(const struct test *test, const struct options *options);
