#include "delivery/pubsub.h"

#include <sys/random.h>

/* Subscribers take the patterns in turn, and each pattern has an ACL user. */
static unsigned log_in_as_listener(const char *patterns, struct subscriber *subscriber) {
    uint64_t count = 1, secret[2];
    for (const char *at = patterns; *at; at++) count += *at == ';';
    unsigned turn = (unsigned)(subscriber->number % count);
    for (unsigned i = 0; i < turn; i++) patterns += strcspn(patterns, ";") + 1;
    if (getrandom(secret, sizeof secret, 0) != sizeof secret)
        connection_fail_loop(&subscriber->connection, &(struct failure){"the system gives no random bytes"});
    /* The user outlives the run, so it gets a password that nobody keeps. */
    unsigned long long high = secret[0], low = secret[1];
    subscriber_send(subscriber, "ACL SETUSER " LISTENER_USER "%u on >%llx%llx resetkeys ~%b +@read +client|tracking",
                    turn, high, low, patterns, strcspn(patterns, ";"));
    subscriber_send(subscriber, "AUTH " LISTENER_USER "%u %llx%llx", turn, high, low);
    return 2;
}

static unsigned track(const struct inbox *inbox, struct subscriber *subscriber) {
    const char *patterns = inbox->options->delivery.key_patterns, *prefix = inbox->channels->prefix;
    subscriber_send(subscriber, "HELLO 3");
    unsigned replies = patterns ? log_in_as_listener(patterns, subscriber) : 0;
    subscriber_send(subscriber, *prefix ? "CLIENT TRACKING on BCAST PREFIX %s" : "CLIENT TRACKING on BCAST", prefix);
    return replies + 2;
}

unsigned pubsub_greet(const struct inbox *inbox, struct subscriber *subscriber) {
    const struct channels *channels = inbox->channels;
    int mode = inbox->options->delivery.mode;
    if (mode == SUBSCRIBE_TRACKING) return track(inbox, subscriber);
    for (uint64_t i = 0; i < channels->each; i++) {
        struct buffer name = {0};
        uint64_t channel = channels_nth(channels, subscriber->number, i);
        if (mode == SUBSCRIBE_PATTERN) channels_write_pattern(channels, channel, &name);
        else channels_write_name(channels, channel, &name);
        subscriber_send(subscriber, "%s %s", channels_subscribe_command(inbox->options), name.bytes);
        buffer_free(&name);
    }
    return (unsigned)channels->each;
}

/* The end of a message of three or four strings, or NULL if the scanner must look. */
static inline const char *skip_message(const char *at, const char *end) {
    if (end - at < 4 || (*at != '*' && *at != '>') || (unsigned)(at[1] - '3') > 1 || memcmp(at + 2, "\r\n", 2) != 0)
        return NULL;
    int strings = at[1] - '0';
    for (at += 4; at && strings > 0; strings--) at = reply_skip_string(at, end);
    return at;
}

static void keep_tail(struct subscriber *subscriber, const char *from, const char *to) {
    size_t size = sizeof subscriber->tail, fresh = (size_t)(to - from) < size ? (size_t)(to - from) : size;
    memmove(subscriber->tail, subscriber->tail + fresh, size - fresh);
    memcpy(subscriber->tail + size - fresh, to - fresh, fresh);
}

static inline void take_stamp(struct inbox *inbox, struct subscriber *subscriber, const char *bytes,
                              struct message_batch *batch) {
    struct stamp stamp = stamp_read(bytes);
    if (!inbox_expects(inbox, stamp)) return;
    /* A client's messages arrive in order, so one that does not follow the last is a repeat. 0 is before the first. */
    uint32_t *next = &subscriber->next_sequences[stamp.client];
    if (*next && (int32_t)(stamp.sequence - *next) < 0) {
        window_count(inbox->window, COUNT_DUPLICATED, 1);
        return;
    }
    *next = stamp.sequence + 1;
    inbox_add(inbox, batch, stamp.due);
}

void pubsub_receive(struct inbox *inbox, struct subscriber *subscriber, const char *at, const char *end) {
    const bool timed = channels_are_timed(inbox->channels);
    struct message_batch batch = {0};
    while (at < end) {
        const char *from = at, *stamp = subscriber->tail;
        const char *after = subscriber->connection.scanner.busy ? NULL : skip_message(at, end);
        if (after) {
            at = after;
            stamp = after - sizeof subscriber->tail; /* the shortest such message is longer than that */
        } else {
            bool whole = subscriber_scan(subscriber, &at, end);
            if (timed) keep_tail(subscriber, from, at);
            if (!whole) break;
        }
        if (timed) take_stamp(inbox, subscriber, stamp, &batch);
        else batch.delivered++;
    }
    inbox_count(inbox, subscriber, batch);
}
