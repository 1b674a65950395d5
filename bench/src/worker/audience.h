/* The role of a subscriber. It owns a thread's subscribers or consumers, has them ready before the first message, and
 * after the last one waits for what is still on its way. A test without any has an audience that does nothing. */
#pragma once

#include "delivery/stream.h"
#include "worker/plan.h"

/* Must not move. */
struct audience {
    const struct plan *plan;
    struct role role;
    struct connections *connections;
    struct inbox inbox;
    struct streams streams;
    struct subscriber *first, *end;
    uint64_t joining;       /* are connected, and not yet confirmed */
    uint64_t primary_moves; /* of the topology, that it has followed */

    struct postings *postings;
    bool warms_up;
    uint64_t reported;      /* of the inbox's deliveries, to the postings */
    uint64_t in_time;       /* of them, before the wait for the rest */
    uint64_t all_published; /* when that was first seen, or 0 */
    uint64_t closes_by;     /* once the wait for messages is over: the end of that for XACK's replies */
};

/* For a zeroed audience. */
void audience_init(struct audience *audience, const struct plan *plan, const struct test *test,
                   struct connections *connections, struct window *window, struct share share);
/* After connections_free(). */
void audience_free(struct audience *audience);

/* Opens the subscriber's connection, unless it is open. It is ready when none is opening or joining. */
void audience_connect(struct audience *audience, struct subscriber *subscriber);

/* Before the window, since another part of the load may begin a moment earlier. */
void audience_begin(struct audience *audience, const struct order *order);
/* Between turns of the loop, once Sentinel has named another primary: the old one gets no more messages. */
void audience_follow_primary(struct audience *audience);
/* This thread has published its last message. */
void audience_await_rest(struct audience *audience);
/* After that: whether there is nothing more to wait for. If there is, sets `wake` to when to ask again. */
bool audience_is_done(struct audience *audience, bool halted, uint64_t *wake);
void audience_end(struct audience *audience);

static inline bool audience_exists(const struct audience *audience) { return audience->inbox.channels->delivery; }
