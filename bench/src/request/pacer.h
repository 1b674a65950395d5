/* The open loop: hands each job, when it is due, to the client that has been free the longest. A job that finds
 * none free waits, and its latency counts from when it was due. */
#pragma once

#include "request/schedule.h"
#include "request/sender.h"
#include "request/spin.h"

/* Its holder fills in the first three fields. */
struct pacer {
    struct window *window;
    struct sender *sender;
    struct schedule schedule;
    struct client *first_free, *last_free;
    uint64_t last_due;
    uint64_t covered;              /* this much of the schedule belongs to earlier bursts */
    uint64_t zero;                 /* the instant that the schedule's times count from in this one */
    uint64_t accounted;            /* lateness has been added up to this time */
    bool was_blocked, was_waiting; /* no client was free; and that was because of blocking reads */
    struct spin spin;
};

/* A later burst takes up the schedule where the one before left it. */
void pacer_begin(struct pacer *pacer);
void pacer_queue(struct pacer *pacer, struct client *client);
void pacer_send_due(struct pacer *pacer);
/* When the loop must be awake for the next job. */
uint64_t pacer_wake(struct pacer *pacer);
/* After the deadline: until when jobs that were due before it may still go out. */
uint64_t pacer_send_deadline(const struct pacer *pacer);
/* Counts the jobs that were due and never sent, and puts them in the latency at their age. */
void pacer_end(struct pacer *pacer);

/* Parts of the above, for the replayer, which chooses jobs and clients by itself. */
void pacer_account_lateness(struct pacer *pacer, uint64_t due);
uint64_t pacer_wake_for(struct pacer *pacer, uint64_t due);
void pacer_close_burst(struct pacer *pacer, uint64_t oldest_due, bool has_jobs_left);
