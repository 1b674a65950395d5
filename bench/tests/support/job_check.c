#include "job_check.h"

#include <hiredis/hiredis.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "require.h"

/* The block has exactly max_size bytes, so that AddressSanitizer sees a write past them. */
static struct buffer written(const struct pattern *pattern, const struct values *values, const uint64_t *numbers) {
    char *bytes = memory_new(pattern->max_size, 1);
    size_t length = (size_t)(pattern_write(pattern, values, numbers, bytes) - bytes);
    REQUIRE(length <= pattern->max_size);
    return (struct buffer){bytes, length, pattern->max_size};
}

static redisReply *read_request(const struct buffer *request) {
    redisReader *reader = redisReaderCreate();
    void *read = NULL;
    REQUIRE(redisReaderFeed(reader, request->bytes, request->length) == REDIS_OK);
    REQUIRE(redisReaderGetReply(reader, &read) == REDIS_OK && read && reader->pos == reader->len);
    redisReaderFree(reader);

    /* hiredis does not look at the CRLF after a string, so frame the words again and compare. */
    redisReply *words = read;
    REQUIRE(words->type == REDIS_REPLY_ARRAY && words->elements > 0);
    struct buffer again = {0};
    buffer_printf(&again, "*%zu\r\n", words->elements);
    for (size_t i = 0; i < words->elements; i++) {
        buffer_printf(&again, "$%zu\r\n", words->element[i]->len);
        buffer_append(&again, words->element[i]->str, words->element[i]->len);
        buffer_append(&again, "\r\n", 2);
    }
    REQUIRE(again.length == request->length && memcmp(again.bytes, request->bytes, again.length) == 0);
    buffer_free(&again);
    return words;
}

static void check_patch(const struct job *job, const struct pattern *pattern, const struct values *values,
                        const uint64_t *numbers, const struct buffer *request) {
    uint64_t *zeros = memory_new(job->variable_count, sizeof *zeros);
    struct buffer patched = written(pattern, values, zeros);
    pattern_patch(pattern, numbers, patched.bytes);
    REQUIRE(patched.length == pattern->max_size && patched.length == request->length);
    REQUIRE(memcmp(patched.bytes, request->bytes, patched.length) == 0);
    buffer_free(&patched);
    free(zeros);
}

static void check_key(const struct step *step, const struct values *values, const uint64_t *numbers,
                      const redisReply *words) {
    struct buffer key = written(&step->key, values, numbers);
    bool found = false;
    for (size_t i = 1; i < words->elements; i++)
        found |= words->element[i]->len == key.length && memcmp(words->element[i]->str, key.bytes, key.length) == 0;
    REQUIRE(found);
    buffer_free(&key);
}

static void add_words(struct buffer *words, const redisReply *request, uint32_t step) {
    for (size_t word = 0; word < request->elements; word++) {
        buffer_printf(words, "%s", word ? " " : step ? " ; " : "");
        buffer_append(words, request->element[word]->str, request->element[word]->len);
    }
}

void job_check(const struct job *job, const struct values *values, const uint64_t *numbers, struct buffer *words) {
    for (uint32_t i = 0; i < job->step_count + job->refills_on_miss; i++) {
        const struct step *step = &job->steps[i];
        REQUIRE(step->unit_first <= i && i <= step->unit_last);
        struct buffer request = written(&step->request, values, numbers);
        if (!step->request.varies) check_patch(job, &step->request, values, numbers, &request);
        bool is_inline = request.length == 6 && memcmp(request.bytes, "PING\r\n", 6) == 0;
        redisReply *read = is_inline ? NULL : read_request(&request);
        if (read && step->key.piece_count) check_key(step, values, numbers, read);
        if (read) add_words(words, read, i);
        freeReplyObject(read);
        buffer_free(&request);
    }
}

void job_check_entry(const struct test *test, size_t index, uint64_t variant, bool hurried, struct buffer *words) {
    const struct recorded *entry = &test->recording.entries[index];
    struct playback playback = {&test->recording, entry->words, variant, hurried};
    struct cardinality keys = {0};
    size_t size = 0;
    for (uint32_t i = 0; i < test->jobs[entry->job].step_count; i++) {
        struct buffer request = {0};
        playback_write(&playback, &request, &keys, 0);
        size += request.length;
        redisReply *read = read_request(&request);
        add_words(words, read, i);
        freeReplyObject(read);
        buffer_free(&request);
    }
    REQUIRE(playback.at <= test->recording.words.length && (variant || size <= test->recording.largest_entry));
    numbering_free(&keys.sample);
}

void job_check_test(const struct test *test, struct source *source) {
    for (const struct job *job = test->jobs; job < test->jobs + test->job_count; job++) {
        uint64_t *numbers = memory_new(job->variable_count, sizeof *numbers);
        for (uint64_t pass = 0; pass < 2; pass++) {
            struct job_position job_position = {.passes = pass, .cursor = pass * UINT64_MAX};
            struct buffer words = {0};
            job_draw(job, source, pass, pass * (source->share.clients - 1), &job_position, numbers);
            for (uint32_t i = 0; i < job->variable_count; i++)
                REQUIRE(job->variables[i].kind > VARIABLE_NAMED_KEY ||
                        numbers[i] - source->keys->min < source->keys->count);
            job_check(job, source->values, numbers, &words);
            buffer_free(&words);
        }
        free(numbers);
    }
}
