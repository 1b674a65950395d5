/* A test is the jobs that are run and reported together: one command, a mix, or a capture. */
#pragma once

#include "command/template.h"
#include "replay/needs.h"
#include "replay/recording.h"
#include "workload/channels.h"

/* What a replayed job keeps as its numbers, so that a redirect can write it again. */
enum { PLAYBACK_WORDS, PLAYBACK_VARIANT, PLAYBACK_HURRIED, PLAYBACK_NUMBERS };

struct test {
    struct buffer title;
    struct command_names commands;
    struct description description; /* empty without --check or --fill */
    struct channels channels;
    struct job *jobs;
    size_t job_count;
    uint64_t weights[LIMIT_MIX]; /* of a mix */
    struct weighted_choice mix;
    bool fills; /* each job runs as often as its weight */

    bool replays;
    struct recording recording;
    struct needs needs;        /* empty without --check */
    bool keeps_clients;        /* each captured client has its connection; else the entries are dealt out by turn */
    const char *dealt_because; /* as a remedy */

    double requests_per_job; /* on average, without the SETs that follow misses and the WAIT of --wait-replicas */
    size_t most_variables, largest_job;
    bool has_sequences, needs_positions, needs_quotas, names_one_key, numbers_writes, has_blocking_reads;
};

/* Appends a zeroed job, which moves the others. */
struct job *test_add_job(struct test *test);
/* Works out the fields that follow from the jobs, once all are added. */
void test_summarize(struct test *test, const struct options *options);
void test_free(struct test *test);
/* Those of its largest value, field or vector, or else of -d. A timed message is at least its stamp. */
struct range test_value_sizes(const struct test *test, const struct values *values);
/* The number of jobs in a run of the test, or NEVER if time ends it. A sequence is never cut short. */
uint64_t test_job_budget(const struct test *test, const struct options *options);
