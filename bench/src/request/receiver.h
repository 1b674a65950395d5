/* Matches replies to requests, and counts them. */
#pragma once

#include "measure/ledger.h"
#include "request/failure_log.h"
#include "request/retrier.h"

/* Its holder fills it in. */
struct receiver {
    const struct options *options;
    const struct test *test;
    struct window *window;
    struct clients *clients;
    struct router *router;
    struct sender *sender; /* of what a reply calls for: a redirect, or a SET after a miss */
    bool paced;
    bool detailed;          /* replies are also counted by node or job, or from two starting times */
    struct ledger ledger;   /* of numbered writes; its holder frees it */
    struct retrier retrier; /* likewise */
    FILE *failure_log;
    struct message_counts *messages; /* of the open window */
};

/* For bytes that were read at the loop's time. Returns whether they completed any operation. */
bool receiver_take(struct receiver *receiver, struct pipeline *pipeline, const char *at, const char *end);
/* Counts the pipeline's requests as `lost_as`, and puts them in the latency at their age. Under --retries, those
 * of a connection that will be replaced are held instead. */
void receiver_abandon(struct receiver *receiver, struct pipeline *pipeline, enum count lost_as);
/* The same, at the window's end, for those that are held for a retry. */
void receiver_abandon_retries(struct receiver *receiver);
