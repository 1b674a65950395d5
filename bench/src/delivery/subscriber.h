/* A connection that receives messages, and what a thread's subscribers count them by. pubsub.c and stream.c speak
 * the two protocols, and subscriber_pool.c owns the connections. */
#pragma once

#include "measure/window.h"
#include "resp/connection.h"
#include "workload/test.h"

struct subscriber {
    struct connection connection; /* first, so that a pointer to it is one to the subscriber */
    uint64_t number;              /* in the whole run */
    bool greeted, has_joined;     /* on this connection; and on any */
    unsigned unconfirmed;         /* replies to its greeting that are still to come */
    uint64_t received;            /* in this window */
    uint64_t dropped_at;          /* in this window, or 0 */

    uint32_t *next_sequences;  /* pub/sub: by publishing client */
    char tail[STAMP_SIZE + 2]; /* pub/sub: the last bytes of a message that is not whole yet */

    struct buffer reply, ids; /* streams: a reply that is not whole yet, and the entries at work, as XACK's arguments */
    struct buffer read_command, ack_command; /* the second lacks its header and its entries */
    uint64_t id_count, works_until;
    unsigned acks; /* without a reply yet */
    bool reading;
};

struct inbox {
    const struct options *options;
    const struct channels *channels;
    struct window *window;
    struct stamping stamping;
    uint64_t since; /* on the shared clock: a message that was due before belongs to an earlier window */
    uint64_t delivered, last_delivery;
};

static inline bool inbox_expects(const struct inbox *inbox, struct stamp stamp) {
    return stamp.mark == inbox->stamping.mark && stamp.due >= inbox->since && stamp.client < inbox->options->clients &&
           inbox->window->slice;
}

static inline void inbox_time(struct inbox *inbox, uint64_t due, uint64_t messages) {
    uint64_t latency = clock_between(due, inbox->window->loop->now + inbox->stamping.clock_shift);
    if (messages)
        histogram_record(histogram_needed(&inbox->window->details.timings[TIMING_DELIVERY]), latency, messages);
}

/* The messages of one read. Those that were also due together have one latency, and are recorded in one go. */
struct message_batch {
    uint64_t due, size, delivered;
};

static inline void inbox_add(struct inbox *inbox, struct message_batch *batch, uint64_t due) {
    if (due != batch->due) {
        inbox_time(inbox, batch->due, batch->size);
        *batch = (struct message_batch){due, 0, batch->delivered};
    }
    batch->size++;
    batch->delivered++;
}

/* Ends a batch. */
static inline void inbox_count(struct inbox *inbox, struct subscriber *subscriber, struct message_batch batch) {
    inbox_time(inbox, batch.due, batch.size);
    if (!batch.delivered || !inbox->window->slice) return;
    window_count(inbox->window, COUNT_DELIVERED, batch.delivered);
    subscriber->received += batch.delivered;
    inbox->delivered += batch.delivered;
    inbox->last_delivery = inbox->window->loop->now;
}

/* Queues a command, which is formatted as by hiredis. */
void subscriber_send(struct subscriber *subscriber, const char *format, ...);
/* Moves past the next reply or push, and returns whether there was a whole one. */
bool subscriber_scan(struct subscriber *subscriber, const char **at, const char *end);
