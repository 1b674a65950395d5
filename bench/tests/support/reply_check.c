#include "reply_check.h"

#include <hiredis/hiredis.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "options/parse.h"
#include "require.h"

enum { HIREDIS_ATTRIBUTE = 11 }; /* REDIS_REPLY_ATTR */

static void add_reply(struct reading *reading, size_t end, const struct reply *reply) {
    reading->replies = memory_extend(reading->replies, reading->count, sizeof *reading->replies);
    reading->replies[reading->count++] = (struct read_reply){end, *reply};
}

static enum reply_kind kind_of(const redisReply *reply) {
    switch (reply->type) {
    case REDIS_REPLY_STATUS: return REPLY_SIMPLE;
    case REDIS_REPLY_STRING:
    case REDIS_REPLY_VERB: return REPLY_STRING;
    case REDIS_REPLY_NIL: return REPLY_NULL;
    case REDIS_REPLY_ERROR: return REPLY_ERROR;
    case REDIS_REPLY_PUSH: return REPLY_PUSH;
    case REDIS_REPLY_ARRAY:
    case REDIS_REPLY_MAP:
    case REDIS_REPLY_SET: return REPLY_AGGREGATE;
    default: return REPLY_NUMBER;
    }
}

static bool holds_attribute(const redisReply *reply) {
    for (size_t i = 0; i < reply->elements; i++)
        if (holds_attribute(reply->element[i])) return true;
    return reply->type == HIREDIS_ATTRIBUTE;
}

static struct reply facts_of(const redisReply *read) {
    struct reply reply = {.kind = kind_of(read), .elements = (uint32_t)read->elements};
    const redisReply *error = reply.kind == REPLY_ERROR ? read : NULL;
    for (size_t i = 0; i < read->elements; i++) {
        const redisReply *element = read->element[i];
        enum reply_kind kind = kind_of(element);
        bool is_empty = (kind == REPLY_AGGREGATE || kind == REPLY_PUSH) && element->elements == 0;
        reply.nulls += kind == REPLY_NULL;
        if (i < 64 && (kind == REPLY_NULL || is_empty)) reply.empty |= 1ULL << i;
        if (kind == REPLY_ERROR && !error) error = element, reply.holds_error = true;
        if (i == 0 && element->type == REDIS_REPLY_STRING &&
            (element->len > 20 || !parse_digits((struct span){element->str, element->len}, &reply.cursor)))
            reply.cursor = 0;
    }
    if (error) snprintf(reply.error, sizeof reply.error, "%s", error->str);
    return reply;
}

struct reading reading_by_hiredis(struct span stream) {
    struct reading reading = {0};
    redisReader *reader = redisReaderCreate();
    reader->maxelements = (long long)stream.length; /* it allocates whatever is declared */
    REQUIRE(redisReaderFeed(reader, stream.bytes, stream.length) == REDIS_OK);
    for (bool more = true; more;) {
        void *read = NULL;
        if (redisReaderGetReply(reader, &read) != REDIS_OK) reading.problem = "refused";
        more = read && !holds_attribute(read);
        if (more) {
            struct reply reply = facts_of(read);
            add_reply(&reading, stream.length - (reader->len - reader->pos), &reply);
        }
        freeReplyObject(read);
    }
    redisReaderFree(reader);
    return reading;
}

static void scan_piece(struct reading *reading, struct reply_scanner *scanner, struct span piece, size_t offset) {
    for (const char *at = piece.bytes, *end = at + piece.length; at < end && !reading->problem;) {
        enum reply_kind kind = REPLY_PUSH;
        const char *skipped = scanner->busy ? NULL : reply_skip_common(at, end, &kind);
        enum scan scan = reply_scan(scanner, &at, end);
        REQUIRE(at <= end && (scan != SCAN_MORE || at == end));
        REQUIRE(!skipped || (scan == SCAN_REPLY && at == skipped && kind == scanner->reply.kind));
        if (scan == SCAN_REPLY) add_reply(reading, offset + (size_t)(at - piece.bytes), &scanner->reply);
        if (scan == SCAN_BROKEN) reading->problem = scanner->problem;
    }
}

struct reading reading_by_scanner(struct span stream, struct random *random, size_t longest) {
    struct reading reading = {0};
    struct reply_scanner scanner = {0};
    for (size_t offset = 0, length; offset < stream.length && !reading.problem; offset += length) {
        length = random ? 1 + random_below(random, longest) : stream.length;
        if (length > stream.length - offset) length = stream.length - offset;
        /* A block of its own, so that AddressSanitizer sees a read outside the piece. */
        char *piece = memcpy(memory_new(length, 1), stream.bytes + offset, length);
        scan_piece(&reading, &scanner, (struct span){piece, length}, offset);
        free(piece);
    }
    return reading;
}

void reading_free(struct reading *reading) { free(reading->replies); }

bool replies_equal(const struct reply *a, const struct reply *b) {
    bool has_error = a->kind == REPLY_ERROR || a->holds_error;
    return a->kind == b->kind && a->elements == b->elements && a->nulls == b->nulls && a->empty == b->empty &&
           a->holds_error == b->holds_error && a->cursor == b->cursor &&
           (!has_error || strcmp(a->error, b->error) == 0);
}

bool readings_agree(const struct reading *a, const struct reading *b) {
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (a->replies[i].end != b->replies[i].end || !replies_equal(&a->replies[i].reply, &b->replies[i].reply))
            return false;
    return true;
}
