/* The role of a subscriber. It owns a thread's subscribers or consumers, has them ready before the first message, and
 * after the last one waits for what is still on its way. A test without any has a pool that does nothing. */
#pragma once

#include "delivery/stream.h"
#include "worker/plan.h"

/* Must not move. */
struct subscriber_pool {
    const struct plan *plan;
    struct role role;
    struct connections *connections;
    struct inbox inbox;
    struct streams streams;
    struct subscriber *first, *end;
    uint64_t joining;       /* are connected, and not yet confirmed */
    uint64_t primary_moves; /* of the topology, that it has followed */

    struct message_counts *messages;
    bool warms_up;
    uint64_t reported;      /* of the inbox's deliveries, to the shared counts */
    uint64_t in_time;       /* of them, before the wait for the rest */
    uint64_t all_published; /* when that was first seen, or 0 */
    uint64_t closes_by;     /* once the wait for messages is over: the end of that for XACK's replies */
};

/* For a zeroed pool. */
void subscriber_pool_init(struct subscriber_pool *pool, const struct plan *plan, const struct test *test,
                          struct connections *connections, struct window *window, struct share share);
/* After connections_free(). */
void subscriber_pool_free(struct subscriber_pool *pool);

/* Opens the subscriber's connection, unless it is open. It is ready when none is opening or joining. */
void subscriber_pool_connect(struct subscriber_pool *pool, struct subscriber *subscriber);

/* Before the window, since another part of the load may begin a moment earlier. */
void subscriber_pool_begin(struct subscriber_pool *pool, const struct order *order);
/* Between turns of the loop, once Sentinel has named another primary: the old one gets no more messages. */
void subscriber_pool_follow_primary(struct subscriber_pool *pool);
/* This thread has published its last message. */
void subscriber_pool_await_rest(struct subscriber_pool *pool);
/* After that: whether there is nothing more to wait for. If there is, sets `wake` to when to ask again. */
bool subscriber_pool_is_done(struct subscriber_pool *pool, bool halted, uint64_t *wake);
void subscriber_pool_end(struct subscriber_pool *pool);

static inline bool subscriber_pool_exists(const struct subscriber_pool *pool) { return pool->inbox.channels->delivery; }
