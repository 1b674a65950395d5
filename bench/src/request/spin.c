#include "request/spin.h"

#include <sched.h>

#include "base/clock.h"

/* Longer than nearly every wake-up. */
#define LEAD (150 * MICROSECOND)
#define REVIEW_SPAN (10 * MILLISECOND)
#define LONGEST_REST (20 * SECOND)
#define LONG_YIELD MILLISECOND
enum { REVIEW_JOBS = 20 };

/* Yielding to a busy stranger costs a whole time slice, so on a shared core it is tried ever more seldom. */
static void rest(struct spin *spin, uint64_t now) {
    uint64_t span = spin->rest ? 4 * spin->rest : REVIEW_SPAN;
    if (span > LONGEST_REST) span = LONGEST_REST;
    *spin = (struct spin){.rest = span, .rests_until = now + span};
}

/* A server on the same core takes it once per job; a busy stranger takes it seldom, but for long. */
static void review(struct spin *spin, uint64_t now, uint64_t jobs_sent) {
    struct usage usage = usage_read(), before = spin->usage_at_review;
    bool often = 10 * (usage.preemptions - before.preemptions) > jobs_sent - spin->jobs_at_review;
    bool long_waits = 10 * (usage.waited - before.waited) > now - spin->reviewed_at;
    if (spin->reviewed_at && (often || long_waits)) {
        rest(spin, now);
        return;
    }
    spin->allowed = spin->reviewed_at != 0;
    if (spin->allowed) spin->rest /= 2;
    spin->reviewed_at = now;
    spin->jobs_at_review = jobs_sent;
    spin->usage_at_review = usage;
}

uint64_t spin_wake(struct spin *spin, uint64_t now, uint64_t jobs_sent, uint64_t due) {
    if (due <= now || now < spin->rests_until) return due;
    bool enough = now >= spin->reviewed_at + REVIEW_SPAN && jobs_sent - spin->jobs_at_review >= REVIEW_JOBS;
    if (!spin->reviewed_at || enough) review(spin, now, jobs_sent);
    if (!spin->reviewed_at) return due;
    /* Whoever else wants this core gets it now, and that shows in the next review. Before a sleep it would not. */
    sched_yield();
    uint64_t after = clock_now();
    if (after - now > LONG_YIELD) rest(spin, after);
    return spin->allowed ? clock_between(LEAD, due) : due;
}
