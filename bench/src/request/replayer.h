/* Replay in which each captured client has a connection of its own, and sends its commands in their order.
 *
 * The entries of all passes and copies are numbered by turn. At a set pace each goes out when it is due, and its client
 * is free. Without one, no client gets more than a few turns ahead of the slowest, which keeps the capture's mix.
 * A client in a blocking read holds nobody up, and what the read delays is not late. */
#pragma once

#include "base/tournament.h"
#include "request/pacer.h"
#include "request/receiver.h"

/* Where a client has got to. */
struct track {
    uint64_t pass, copy;
    uint32_t entry;
    uint64_t place;         /* of that entry: when it is due, or without a pace its turn; NEVER after the last */
    uint64_t excused_until; /* what is due by then was delayed by a blocking read */
    uint64_t sent;          /* its last entry, while that is in flight */
    bool waits;
};

/* Its holder fills in the first two fields, and then calls replayer_init(). */
struct replayer {
    struct pacer *pacer;
    struct receiver *receiver;
    struct sender *sender;
    struct track *tracks;
    struct tournament ready, running; /* the places of the clients with room, and of all that do not wait */
    uint64_t turns, lead;             /* in all, or NEVER; and how far ahead a client may be */
    uint64_t waiting, next_ready, round_trip;
    bool starved; /* only blocking reads were left, with nothing to feed them */
};

void replayer_init(struct replayer *replayer);
/* Also takes one that is only zeroed. */
void replayer_free(struct replayer *replayer);

/* Each follows, or stands in for, the pacer's function of the same name. */
void replayer_begin(struct replayer *replayer);
void replayer_queue(struct replayer *replayer, struct client *client);
void replayer_send_due(struct replayer *replayer);
uint64_t replayer_wake(struct replayer *replayer);
void replayer_end(struct replayer *replayer);
