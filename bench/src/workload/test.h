/* A test is the jobs that are run and reported together: one command, a mix, or a capture. */
#pragma once

#include "workload/template.h"

struct test {
    struct buffer title;
    struct command_names commands;
    struct description description; /* empty without --check or --fill */
    struct job *jobs;
    size_t job_count;
    uint64_t weights[LIMIT_MIX]; /* of a mix */
    struct weighted_choice mix;
    bool fills; /* each job runs as often as its weight */

    /* A replay takes its jobs by turn. `times` are their seconds from the start, and `period` is a whole pass. */
    bool replays;
    double *times, period;
    uint64_t skipped_lines;

    double requests_per_job; /* on average, without the SETs that follow misses and the WAIT of --wait-replicas */
    size_t most_variables, largest_job;
    bool has_sequences, needs_positions, needs_quotas, names_one_key, numbers_writes;
};

/* Appends a zeroed job, which moves the others. */
struct job *test_add_job(struct test *test);
/* Works out the fields that follow from the jobs, once all are added. */
void test_summarize(struct test *test, const struct options *options);
void test_free(struct test *test);
/* The number of jobs in a run of the test, or NEVER if time ends it. A sequence is never cut short. */
uint64_t test_job_budget(const struct test *test, const struct options *options);
