#include "delivery/stream.h"

#include <stdlib.h>

#include "base/memory.h"

static void append_text(struct buffer *out, const char *text) { buffer_append(out, text, strlen(text)); }

/* Formats once what the consumer sends for every batch. */
static void prepare_commands(const struct inbox *inbox, struct subscriber *consumer, const struct buffer *key) {
    const struct delivery_options *given = &inbox->options->delivery;
    unsigned long long usual = given->work ? 1 : 100;
    struct buffer *out = &consumer->connection.out;
    subscriber_send(consumer, "XREADGROUP GROUP " STREAM_GROUP " consumer-%llu COUNT %llu BLOCK 0 STREAMS %s >",
                    (unsigned long long)consumer->number, given->read_count ? given->read_count : usual, key->bytes);
    buffer_append(&consumer->read_command, out->bytes, out->length);
    out->length = 0;
    buffer_printf(&consumer->ack_command, "$4\r\nXACK\r\n$%zu\r\n%s\r\n$%zu\r\n" STREAM_GROUP "\r\n", key->length,
                  key->bytes, strlen(STREAM_GROUP));
}

unsigned stream_greet(const struct inbox *inbox, struct subscriber *consumer) {
    struct buffer key = {0};
    channels_write_name(inbox->channels, channels_nth(inbox->channels, consumer->number, 0), &key);
    if (!consumer->read_command.length) prepare_commands(inbox, consumer, &key);
    /* Another part of the load may be warming up already. */
    bool empties = !consumer->has_joined && consumer->number < inbox->channels->count && inbox->options->parts == 1;
    if (empties) subscriber_send(consumer, "DEL %s", key.bytes);
    /* A group that has to be made again was lost with its stream, and all that is there now is new. */
    subscriber_send(consumer, "XGROUP CREATE %s " STREAM_GROUP " %s MKSTREAM", key.bytes,
                    consumer->has_joined ? "0" : "$");
    buffer_free(&key);
    return 1 + empties;
}

static bool is_repeat(struct streams *streams, struct stamp stamp) {
    if (!streams->seen) streams->seen = memory_new(streams->inbox->options->clients, sizeof *streams->seen);
    struct buffer *seen = &streams->seen[stamp.client];
    size_t byte = stamp.sequence / 8;
    if (byte >= seen->length) {
        size_t more = byte + 64 - seen->length;
        memset(buffer_reserve(seen, more), 0, more);
        seen->length += more;
    }
    unsigned char *bits = (unsigned char *)seen->bytes + byte, bit = (unsigned char)(1U << stamp.sequence % 8);
    bool repeat = *bits & bit;
    *bits |= bit;
    return repeat;
}

void streams_forget_entries(struct streams *streams) {
    for (size_t i = 0; streams->seen && i < streams->inbox->options->clients; i++) buffer_free(&streams->seen[i]);
    free(streams->seen);
    streams->seen = NULL;
}

/* Reads the header at `*at`, in a reply that the scanner has found whole and sound, and moves past any string. */
static inline size_t take_element(const char **at) {
    char type = **at;
    size_t number = 0;
    const char *digit = *at + 1;
    for (; digit[1] != '\n'; digit++) number = 10 * number + (size_t)(*digit - '0');
    bool is_null = (*at)[1] == '-';
    bool is_string = type == '$' || type == '=' || type == '!';
    *at = digit + 2 + (is_string && !is_null ? number + 2 : 0);
    return is_null ? 0 : number;
}

/* After the stream's name, each entry is an array of its ID and of its fields. Ours have one field. */
static void take_entries(struct streams *streams, struct subscriber *consumer, const char *at, const char *end) {
    struct inbox *inbox = streams->inbox;
    struct message_batch batch = {0};
    while (at < end && *at != '$') take_element(&at);
    for (int header = 0; header < 2 && at < end; header++) take_element(&at);
    while (at < end) {
        take_element(&at);
        const char *id = at;
        if (at < end) take_element(&at);
        buffer_append(&consumer->ids, id, (size_t)(at - id));
        consumer->id_count++;
        size_t length = 0;
        bool is_string = false;
        for (size_t fields = at < end ? take_element(&at) : 0; fields > 0 && at < end; fields--) {
            is_string = *at == '$';
            length = take_element(&at);
        }
        if (!is_string || length < STAMP_SIZE) continue;
        struct stamp stamp = stamp_read(at - 2 - STAMP_SIZE);
        if (!inbox_expects(inbox, stamp)) continue;
        if (is_repeat(streams, stamp)) {
            window_count(inbox->window, COUNT_DUPLICATED, 1);
            continue;
        }
        inbox_add(inbox, &batch, stamp.due);
    }
    inbox_count(inbox, consumer, batch);
    consumer->works_until = inbox->window->loop->now + batch.delivered * inbox->options->delivery.work;
}

bool stream_receive(struct streams *streams, struct subscriber *consumer, const char *at, const char *end) {
    const struct reply *reply = &consumer->connection.scanner.reply;
    struct buffer *begun = &consumer->reply;
    for (const char *from = at; at < end; from = at) {
        bool whole = subscriber_scan(consumer, &at, end);
        if (!whole || begun->length) buffer_append(begun, from, (size_t)(at - from));
        if (!whole) break;
        if (reply->kind == REPLY_ERROR) return false;
        if (reply->kind == REPLY_NUMBER) consumer->acks -= consumer->acks > 0;
        else if (reply->kind != REPLY_PUSH) consumer->reading = false;
        if (reply->kind == REPLY_AGGREGATE)
            take_entries(streams, consumer, begun->length ? begun->bytes : from,
                         begun->length ? begun->bytes + begun->length : at);
        begun->length = 0;
    }
    return true;
}

void stream_proceed(const struct streams *streams, struct subscriber *consumer) {
    struct buffer *out = &consumer->connection.out;
    if (consumer->id_count && streams->works && streams->inbox->window->loop->now < consumer->works_until) {
        connection_set_deadline(&consumer->connection, consumer->works_until);
        return;
    }
    if (consumer->id_count) {
        char header[32];
        snprintf(header, sizeof header, "*%llu\r\n", 3ULL + consumer->id_count);
        append_text(out, header);
        buffer_append(out, consumer->ack_command.bytes, consumer->ack_command.length);
        buffer_append(out, consumer->ids.bytes, consumer->ids.length);
        consumer->id_count = consumer->ids.length = 0;
        consumer->acks++;
    }
    if (consumer->reading || !streams->reads) return;
    buffer_append(out, consumer->read_command.bytes, consumer->read_command.length);
    consumer->reading = true;
}

void stream_abandon(struct subscriber *consumer) {
    consumer->reply.length = consumer->acks = 0;
    consumer->reading = false;
}
