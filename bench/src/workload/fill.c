#include "workload/fill.h"

#include <math.h>
#include <string.h>

enum { MOST_IN_FLIGHT = 400, BYTES_IN_FLIGHT = 400000 };

static bool reads_strings(const struct workload *workload) {
    for (const struct test *test = workload->tests; test < workload->tests + workload->test_count; test++)
        for (size_t i = 0; i < test->description.key_count; i++)
            if (test->description.keys[i].read_as_string) return true;
    return false;
}

/* The fill has a job for each key template in its own description, in the same order. */
static bool add_key(struct test *fill, const struct template_context *context, const struct key_template *key,
                    struct failure *failure) {
    size_t index = 0;
    while (index < fill->job_count && strcmp(fill->description.keys[index].text.bytes, key->text.bytes) != 0) index++;
    if (index == fill->job_count) {
        if (!isfinite(key->count)) return FAIL(failure, "the keys %.80s cannot be listed", key->text.bytes);
        if (key->count > (double)LIMIT_KEYS)
            return FAIL(failure, "%.80s names %.3g keys, which is too many", key->text.bytes, key->count);
        if (index == LIMIT_MIX) return FAIL(failure, "the workload has more than %d key templates", LIMIT_MIX);
        struct span value = key->value.length ? span_of_buffer(&key->value) : span_of("__data__");
        const struct span words[] = {span_of("SET"), {key->source.bytes, key->source.length}, value};
        if (!template_compile(test_add_job(fill), context, &(struct command_words){words, 3}, 1, failure)) return false;
        fill->jobs[index].enumerates = true;
        fill->jobs[index].pattern = KEYS_SEQUENTIAL;
        fill->weights[index] = (uint64_t)key->count;
    }
    fill->jobs[index].every_tag |= key->any_tag;
    return true;
}

static bool add_keys(struct test *fill, struct workload *workload, const struct options *options,
                     struct failure *failure) {
    struct template_context context = workload_context(workload, options);
    context.rows_by_key = false; /* so that the rows are counted through like any other number */
    context.names = &fill->commands;
    context.description = &fill->description;
    bool reads = reads_strings(workload);
    for (const struct test *test = workload->tests; test < workload->tests + workload->test_count; test++) {
        if (test->description.selects) return FAIL(failure, "SELECT hides which database a key is in; use --dbnum");
        for (size_t i = 0; i < test->description.key_count; i++) {
            const struct key_template *key = &test->description.keys[i];
            if ((reads ? key->read_as_string : key->set_as_string) && !add_key(fill, &context, key, failure))
                return false;
        }
    }
    return fill->job_count || FAIL(failure, "there is no GET, MGET or SET to take keys from");
}

bool fill_build(struct workload *workload, struct options *options, struct failure *failure) {
    struct test fill = {.fills = true};
    buffer_printf(&fill.title, "FILL");
    bool fine = add_keys(&fill, workload, options, failure);
    uint64_t depth = 1 + BYTES_IN_FLIGHT / (test_value_sizes(&fill, &workload->values).high + 1);
    options->in_order = options->sliding = true;
    options->pipeline = depth < MOST_IN_FLIGHT ? depth : MOST_IN_FLIGHT;
    if (fine) test_summarize(&fill, options);
    while (workload->test_count) test_free(&workload->tests[--workload->test_count]);
    workload->tests[workload->test_count++] = fill;
    return fine || FAIL_IN(failure, "--fill");
}

void fill_spread(struct workload *workload, size_t tag_count) {
    struct test *fill = workload->tests;
    for (size_t i = 0; i < fill->job_count; i++)
        if (fill->jobs[i].every_tag) fill->weights[i] *= tag_count;
}
