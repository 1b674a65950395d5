/* Matches replies to requests, and counts them. */
#pragma once

#include "worker.h"

/* For bytes that were read at `worker->now`. */
void collect_replies(struct worker *worker, struct link *link, const char *at, const char *end);

/* Scans to the end of the next reply that is not a push, and returns whether there was one. A protocol error
 * fails the worker. */
bool collect_next_reply(struct worker *worker, struct link *link, const char **at, const char *end);
/* Fails over the reply just scanned, for which no request waits. */
void collect_reject_unasked(struct worker *worker, struct link *link);

/* Counts the link's requests as `lost_as`, and puts them in the latency at their age. */
void collect_abandon(struct worker *worker, struct link *link, enum count lost_as);

void collect_begin_gap(struct worker *worker, const struct link *lost);
void collect_end_gap(struct worker *worker);
