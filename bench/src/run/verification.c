#include "run/verification.h"

#include <hiredis/hiredis.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "resp/key_check.h"

enum { BATCH = 256, KEYS_SHOWN = 10, BYTES_SHOWN = 80 };

struct verifier {
    struct topology topology;
    struct key_check check;
    struct checked_key keys[BATCH];
    size_t count;
    uint64_t same, missing, different;
};

/* Where the value stands in a job that is one SET with a field; 0 for any other job. */
static size_t value_position(const struct test *test, const struct job *job) {
    if (!job->has_rows || job->step_count != 1) return 0;
    const char *name = test->commands.names[job->steps[0].command];
    return strcmp(name, "SET") == 0 ? 2 : strcmp(name, "SETEX") == 0 || strcmp(name, "PSETEX") == 0 ? 3 : 0;
}

static bool follows_from_row(const struct job *job) {
    for (size_t i = 0; i < job->variable_count; i++)
        if (job->variables[i].kind != VARIABLE_ROW && !(job->row_follows_key && i == job->first_key)) return false;
    return true;
}

bool verification_check(const struct plan *plan, struct failure *failure) {
    const struct test *test = plan->workload.tests;
    bool sets = false;
    for (const struct job *job = test->jobs; job < test->jobs + test->job_count; job++) {
        if (!value_position(test, job)) continue;
        if (!follows_from_row(job))
            return FAIL(failure, "--verify cannot know what was drawn at random; leave only fields in the SET, or one "
                                 "key number with --rows-by-key");
        sets = true;
    }
    return sets || FAIL(failure, "--verify needs the SET that wrote the rows, as in: SET __field:id__ __field:text__");
}

static void ask_about(struct checked_key *key, const redisReply *name, const redisReply *value) {
    key->name.length = key->value.length = 0;
    buffer_append(&key->name, name->str, name->len);
    buffer_printf(&key->value, "$%zu\r\n", value->len);
    buffer_append(&key->value, value->str, value->len);
    buffer_append(&key->value, "\r\n", 2);
}

static bool ask_batch(struct verifier *verifier, struct failure *failure) {
    if (!key_check_run(&verifier->check, verifier->keys, verifier->count, failure)) return false;
    for (const struct checked_key *key = verifier->keys; key < verifier->keys + verifier->count; key++) {
        ++*(key->same ? &verifier->same : key->exists ? &verifier->different : &verifier->missing);
        if (key->same || verifier->missing + verifier->different > KEYS_SHOWN) continue;
        printf("%s: ", key->exists ? "differs" : "missing");
        for (size_t i = 0; i < key->name.length && i < BYTES_SHOWN; i++) {
            unsigned char byte = (unsigned char)key->name.bytes[i];
            printf(byte < ' ' || byte > '~' ? "\\x%02x" : "%c", byte);
        }
        putchar('\n');
    }
    verifier->count = 0;
    return true;
}

static bool verify_job(struct verifier *verifier, const struct workload *workload, struct job job, size_t position,
                       struct failure *failure) {
    struct source source = {.keys = &workload->keys, .values = &workload->values, .share = {0, 1, 1}};
    const struct pattern *pattern = &job.steps[0].request;
    uint64_t count = job.row_follows_key ? workload->keys.count : workload->dataset.rows, numbers[2];
    char *request = memory_new(pattern->max_size, 1);
    redisReader *reader = redisReaderCreate();
    if (!reader) memory_exhausted();
    job.pattern = KEYS_SEQUENTIAL;
    bool fine = true;
    for (uint64_t pass = 0; fine && pass < count; pass++) {
        void *read = NULL;
        job_draw(&job, &source, pass, 0, &(struct job_position){0}, numbers);
        redisReaderFeed(reader, request, (size_t)(pattern_write(pattern, source.values, numbers, request) - request));
        if (redisReaderGetReply(reader, &read) != REDIS_OK || !read) memory_exhausted();
        redisReply *words = read;
        fine = position < words->elements || FAIL(failure, "the SET has no value; give it one");
        if (fine) ask_about(&verifier->keys[verifier->count++], words->element[1], words->element[position]);
        freeReplyObject(words);
        if (fine && (verifier->count == BATCH || pass + 1 == count)) fine = ask_batch(verifier, failure);
    }
    redisReaderFree(reader);
    free(request);
    return fine;
}

bool verification_run(const struct plan *plan, struct failure *failure) {
    const struct test *test = plan->workload.tests;
    struct verifier *verifier = memory_new(1, sizeof *verifier);
    topology_copy(&verifier->topology, &plan->topology);
    key_check_init(&verifier->check, &verifier->topology, &plan->tls,
                   plan->options.timeout ? plan->options.timeout : 30 * SECOND);
    bool fine = true;
    for (const struct job *job = test->jobs; fine && job < test->jobs + test->job_count; job++) {
        size_t position = value_position(test, job);
        if (position) fine = verify_job(verifier, &plan->workload, *job, position, failure);
    }
    if (fine)
        printf("%" PRIu64 " keys verified, %" PRIu64 " missing, %" PRIu64 " with another value\n", verifier->same,
               verifier->missing, verifier->different);
    if (fine && (verifier->missing || verifier->different))
        fine = FAIL(failure, "the server does not hold the data set; check that every row was sent, that no key has "
                             "expired, and that no two rows have one key");
    key_check_free(&verifier->check);
    topology_free(&verifier->topology);
    for (size_t i = 0; i < BATCH; i++) buffer_free(&verifier->keys[i].name), buffer_free(&verifier->keys[i].value);
    free(verifier);
    return fine;
}
