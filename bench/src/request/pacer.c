#include "request/pacer.h"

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
    pacer->was_blocked = pacer->was_waiting = false;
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
void pacer_account_lateness(struct pacer *pacer, uint64_t due) {
    if (due != NEVER && due + LATE < pacer->window->loop->now) {
        uint64_t span = clock_between(due > pacer->accounted ? due : pacer->accounted, pacer->window->loop->now);
        pacer->window->details.late += span;
        if (pacer->was_blocked) pacer->window->details.blocked += span;
    }
    pacer->accounted = pacer->window->loop->now;
}

/* While blocking reads have taken the clients, the schedule stands still: their wait is nobody's latency. */
static uint64_t next_due_after_waits(struct pacer *pacer) {
    uint64_t due = next_due(pacer), now = clock_earlier(pacer->window->loop->now, pacer->window->deadline);
    if (!pacer->was_waiting || due >= now) return due;
    pacer->zero += now - due;
    pacer->window->details.paused += now - due;
    return next_due(pacer);
}

void pacer_send_due(struct pacer *pacer) {
    uint64_t due = pacer->was_waiting ? next_due_after_waits(pacer) : next_due(pacer);
    pacer_account_lateness(pacer, due);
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
    pacer->was_waiting =
        pacer->was_blocked && pacer->sender->test->has_blocking_reads && clients_mostly_wait(pacer->sender->clients);
}

uint64_t pacer_wake(struct pacer *pacer) {
    return pacer_wake_for(pacer, pacer->sender->sending && pacer->first_free ? next_due(pacer) : NEVER);
}

uint64_t pacer_wake_for(struct pacer *pacer, uint64_t due) {
    if (pacer->sender->options->no_spin || due == NEVER) return due;
    pacer->window->loop->now = clock_now(); /* so that the last write is not taken for spinning */
    return spin_wake(&pacer->spin, pacer->window->loop->now, pacer->schedule.taken, due);
}

uint64_t pacer_send_deadline(const struct pacer *pacer) {
    return pacer->schedule.due == NEVER || pacer->was_waiting || next_due(pacer) == NEVER
               ? 0
               : pacer->window->deadline + SEND_GRACE;
}

void pacer_close_burst(struct pacer *pacer, uint64_t oldest_due, bool has_jobs_left) {
    uint64_t planned_end = has_jobs_left ? pacer->window->deadline : pacer->last_due;
    pacer->window->details.behind += clock_between(oldest_due == NEVER ? planned_end : oldest_due, pacer->window->end);
    if (has_jobs_left) pacer->covered = pacer->window->deadline - pacer->zero;
}

void pacer_end(struct pacer *pacer) {
    uint64_t due = next_due_after_waits(pacer), unsent = 0;
    pacer_account_lateness(pacer, due);
    pacer_close_burst(pacer, due, pacer->sender->budget);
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
