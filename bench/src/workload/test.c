#include "workload/test.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"

enum { DEFAULT_REQUESTS = 100000 };

struct job *test_add_job(struct test *test) {
    test->jobs = memory_extend(test->jobs, test->job_count, sizeof *test->jobs);
    return &test->jobs[test->job_count++];
}

uint64_t test_job_budget(const struct test *test, const struct options *options) {
    if (test->fills) {
        uint64_t keys = 0;
        for (size_t i = 0; i < test->job_count; i++) keys += test->weights[i];
        return keys;
    }
    if (options->duration) return NEVER;
    if (!options->requests && test->replays) return test->recording.count * options->replay_copies;
    double requests = (double)(options->requests ? options->requests : DEFAULT_REQUESTS);
    return (uint64_t)ceil(requests / test->requests_per_job) * (options->per_client ? options->clients : 1);
}

struct range test_value_sizes(const struct test *test, const struct values *values) {
    struct range sizes = {0};
    for (size_t i = 0; i < test->job_count; i++)
        if (test->jobs[i].payload.high > sizes.high) sizes = test->jobs[i].payload;
    if (!sizes.high) sizes = (struct range){values->smallest, values->largest};
    uint64_t least = channels_are_timed(&test->channels) ? STAMP_SIZE : 0;
    return (struct range){sizes.low > least ? sizes.low : least, sizes.high > least ? sizes.high : least};
}

void test_summarize(struct test *test, const struct options *options) {
    double requests = 0, jobs = 0;
    for (size_t i = 0; i < test->job_count; i++) {
        const struct job *job = &test->jobs[i];
        double weight = test->replays ? 0 : (double)test->weights[i];
        size_t size = 0;
        for (uint32_t step = 0; step < job->step_count + job->refills_on_miss; step++)
            size += job->steps[step].request.max_size;
        for (uint32_t step = 0; step < job->step_count; step++) test->has_blocking_reads |= job->steps[step].blocks;
        requests += weight * (job->numbers_writes ? 1 : job->step_count);
        jobs += weight;
        if (size > test->largest_job) test->largest_job = size;
        if (job->variable_count > test->most_variables) test->most_variables = job->variable_count;
        bool walks_alone = job->first_key != NO_VARIABLE && job->pattern >= KEYS_PARTITIONED;
        test->has_sequences |= job->step_count > 1 || job->refills_on_miss;
        test->needs_positions |= walks_alone || job->uses_cursor || job->stamp;
        test->needs_quotas |= walks_alone || options->per_client;
        test->numbers_writes |= job->numbers_writes;
        test->names_one_key |= job->names_one_key;
    }
    if (test->replays) {
        const struct recording *recording = &test->recording;
        for (size_t i = 0; i < recording->count; i++) requests += test->jobs[recording->entries[i].job].step_count;
        jobs = (double)recording->count;
        test->largest_job = recording->largest_entry;
        test->most_variables = PLAYBACK_NUMBERS;
    }
    test->requests_per_job = requests / jobs;
}

void test_free(struct test *test) {
    for (size_t i = 0; i < test->job_count; i++) job_free(&test->jobs[i]);
    free(test->jobs);
    needs_free(&test->needs);
    recording_free(&test->recording);
    free(test->commands.names);
    description_free(&test->description);
    weighted_choice_free(&test->mix);
    buffer_free(&test->title);
}
