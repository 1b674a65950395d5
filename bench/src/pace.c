#include "pace.h"

#include <math.h>

#include "issue.h"

/* A job that is due just before the deadline should not be lost to a timer that fires just after it. */
#define LAST_CALL (20 * MILLISECOND)
/* Lateness below this is the ordinary delay of waking up. */
#define LATE MILLISECOND

static uint64_t next_due(const struct worker *worker) {
    if (!worker->paced || worker->budget == 0) return NEVER;
    uint64_t due = worker->pacer.zero + worker->schedule.due;
    return due < worker->deadline ? due : NEVER;
}

void pace_begin(struct worker *worker) {
    if (worker->elapsed == 0) {
        schedule_restart(&worker->schedule);
        worker->pacer.covered = 0;
    }
    worker->pacer.zero = worker->origin - worker->pacer.covered;
    worker->pacer.last_due = worker->pacer.accounted = worker->origin;
    worker->pacer.was_blocked = false;
    worker->pacer.spin = (struct spin){0};
}

void pace_queue(struct worker *worker, struct client *client) {
    struct pacer *pacer = &worker->pacer;
    if (client->queued) return;
    client->queued = true;
    client->next_free = NULL;
    *(pacer->first_free ? &pacer->last_free->next_free : &pacer->first_free) = client;
    pacer->last_free = client;
}

/* Time spent behind the schedule is the server's doing as far as every client was waiting for a reply. */
static void account_lateness(struct worker *worker, uint64_t due) {
    struct pacer *pacer = &worker->pacer;
    if (due != NEVER && due + LATE < worker->now) {
        uint64_t span = clock_between(due > pacer->accounted ? due : pacer->accounted, worker->now);
        worker->findings.late += span;
        if (pacer->was_blocked) worker->findings.blocked += span;
    }
    pacer->accounted = worker->now;
}

void pace_send_due(struct worker *worker) {
    struct pacer *pacer = &worker->pacer;
    uint64_t due = next_due(worker);
    account_lateness(worker, due);
    while (worker->issuing && due <= worker->now && pacer->first_free) {
        struct client *client = pacer->first_free;
        pacer->first_free = client->next_free;
        client->queued = false;
        if (!issue_has_room(worker, client)) continue;
        issue_job(worker, client, pacer->last_due = due);
        if (issue_has_room(worker, client)) pace_queue(worker, client);
        schedule_advance(&worker->schedule, 1);
        due = next_due(worker);
    }
    pacer->was_blocked = !pacer->first_free;
}

uint64_t pace_wake(struct worker *worker) {
    uint64_t due = worker->issuing && worker->pacer.first_free ? next_due(worker) : NEVER;
    if (worker->options->no_spin || due == NEVER) return due;
    worker->now = clock_now(); /* so that the last write is not taken for spinning */
    return spin_wake(&worker->pacer.spin, worker->now, worker->schedule.taken, due);
}

uint64_t pace_last_call(const struct worker *worker) {
    return next_due(worker) == NEVER ? 0 : worker->deadline + LAST_CALL;
}

void pace_end(struct worker *worker) {
    if (!worker->paced) return;
    uint64_t due = next_due(worker), unsent = 0;
    account_lateness(worker, due);
    uint64_t planned_end = worker->budget == 0 ? worker->pacer.last_due : worker->deadline;
    worker->findings.behind += clock_between(due == NEVER ? planned_end : due, worker->end);
    if (worker->budget) worker->pacer.covered += worker->deadline - worker->origin;
    /* An absurd rate leaves billions, so they are taken in groups of a ten-thousandth of those before. */
    for (uint64_t group = 1, most = NEVER; (due = next_due(worker)) != NEVER; group = 1 + unsent / 10000) {
        struct schedule after;
        if (group > worker->budget) group = worker->budget;
        if (group > most) group = most;
        for (;; most = group /= 2) {
            after = worker->schedule;
            schedule_advance(&after, group);
            if (group == 1 || worker->pacer.zero + after.due < worker->deadline) break;
        }
        uint64_t requests = (uint64_t)llround((double)group * worker->test->requests_per_job);
        histogram_record(worker->slice->tally.latency, clock_between(due, worker->end), requests);
        worker_count(worker, COUNT_UNSENT, requests);
        worker->schedule = after;
        unsent += group;
        worker->jobs_begun += group; /* keeps a replay in step with its times */
        if (worker->budget != NEVER) worker->budget -= group;
    }
}
