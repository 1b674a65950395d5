/* The open loop: hands each job, when it is due, to the client that has been free the longest. A job that finds
 * none free waits, and its latency counts from when it was due. */
#pragma once

#include "worker.h"

/* A later burst takes up the schedule where the one before left it. */
void pace_begin(struct worker *worker);
void pace_queue(struct worker *worker, struct client *client);
void pace_send_due(struct worker *worker);
/* When the loop must be awake for the next job. */
uint64_t pace_wake(struct worker *worker);
/* After the deadline: until when jobs that were due before it may still go out. */
uint64_t pace_last_call(const struct worker *worker);
/* Counts the jobs that were due and never sent, and puts them in the latency at their age. */
void pace_end(struct worker *worker);
