#include "worker/pacer.h"

#include <math.h>

/* A job that is due just before the deadline should not be lost to a timer that fires just after it. */
#define SEND_GRACE (20 * MILLISECOND)
/* Lateness below this is the ordinary delay of waking up. */
#define LATE MILLISECOND

static uint64_t next_due(const struct pacer *pacer) {
    if (pacer->sender->budget == 0) return NEVER;
    uint64_t due = pacer->zero + pacer->schedule.due;
    return due < pacer->window->deadline ? due : NEVER;
}

void pacer_begin(struct pacer *pacer) {
    if (pacer->window->elapsed == 0) {
        schedule_restart(&pacer->schedule);
        pacer->covered = 0;
    }
    pacer->zero = pacer->window->origin - pacer->covered;
    pacer->last_due = pacer->accounted = pacer->window->origin;
    pacer->was_blocked = false;
    pacer->spin = (struct spin){0};
}

void pacer_queue(struct pacer *pacer, struct client *client) {
    if (client->queued) return;
    client->queued = true;
    client->next_free = NULL;
    *(pacer->first_free ? &pacer->last_free->next_free : &pacer->first_free) = client;
    pacer->last_free = client;
}

/* Time spent behind the schedule is the server's doing as far as every client was waiting for a reply. */
static void account_lateness(struct pacer *pacer, uint64_t due) {
    if (due != NEVER && due + LATE < pacer->window->loop->now) {
        uint64_t span = clock_between(due > pacer->accounted ? due : pacer->accounted, pacer->window->loop->now);
        pacer->window->details.late += span;
        if (pacer->was_blocked) pacer->window->details.blocked += span;
    }
    pacer->accounted = pacer->window->loop->now;
}

void pacer_send_due(struct pacer *pacer) {
    uint64_t due = next_due(pacer);
    account_lateness(pacer, due);
    while (due <= pacer->window->loop->now && pacer->first_free && sender_is_active(pacer->sender)) {
        struct client *client = pacer->first_free;
        pacer->first_free = client->next_free;
        client->queued = false;
        if (!sender_has_room(pacer->sender, client)) continue;
        sender_start_due(pacer->sender, client, pacer->last_due = due);
        if (sender_has_room(pacer->sender, client)) pacer_queue(pacer, client);
        schedule_advance(&pacer->schedule, 1);
        due = next_due(pacer);
    }
    pacer->was_blocked = !pacer->first_free;
}

uint64_t pacer_wake(struct pacer *pacer) {
    uint64_t due = pacer->sender->sending && pacer->first_free ? next_due(pacer) : NEVER;
    if (pacer->sender->options->no_spin || due == NEVER) return due;
    pacer->window->loop->now = clock_now(); /* so that the last write is not taken for spinning */
    return spin_wake(&pacer->spin, pacer->window->loop->now, pacer->schedule.taken, due);
}

uint64_t pacer_send_deadline(const struct pacer *pacer) {
    return next_due(pacer) == NEVER ? 0 : pacer->window->deadline + SEND_GRACE;
}

void pacer_end(struct pacer *pacer) {
    uint64_t due = next_due(pacer), unsent = 0;
    account_lateness(pacer, due);
    uint64_t planned_end = pacer->sender->budget == 0 ? pacer->last_due : pacer->window->deadline;
    pacer->window->details.behind += clock_between(due == NEVER ? planned_end : due, pacer->window->end);
    if (pacer->sender->budget) pacer->covered += pacer->window->deadline - pacer->window->origin;
    /* An absurd rate leaves billions, so they are taken in groups of a ten-thousandth of those before. */
    for (uint64_t group = 1, most = NEVER; (due = next_due(pacer)) != NEVER; group = 1 + unsent / 10000) {
        struct schedule after;
        if (group > pacer->sender->budget) group = pacer->sender->budget;
        if (group > most) group = most;
        for (;; most = group /= 2) {
            after = pacer->schedule;
            schedule_advance(&after, group);
            if (group == 1 || pacer->zero + after.due < pacer->window->deadline) break;
        }
        uint64_t requests = (uint64_t)llround((double)group * pacer->sender->test->requests_per_job);
        histogram_record(pacer->window->slice->tally.latency, clock_between(due, pacer->window->end), requests);
        window_count(pacer->window, COUNT_UNSENT, requests);
        pacer->schedule = after;
        unsent += group;
        pacer->sender->jobs_begun += group; /* keeps a replay in step with its times */
        if (pacer->sender->budget != NEVER) pacer->sender->budget -= group;
    }
}
