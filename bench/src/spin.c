#include "spin.h"

#include <sched.h>

#include "clock.h"

/* Longer than nearly every wake-up. */
#define LEAD (150 * MICROSECOND)
#define REVIEW_SPAN (10 * MILLISECOND)
enum { REVIEW_JOBS = 20 };

/* A server on the same core takes it once per job; a busy stranger takes it seldom, but for long. */
static void review(struct spin *spin, uint64_t now, uint64_t jobs_sent) {
    struct usage usage = usage_read(), before = spin->usage_at_review;
    bool often = 10 * (usage.preemptions - before.preemptions) > jobs_sent - spin->jobs_at_review;
    bool long_waits = 20 * (usage.waited - before.waited) > now - spin->reviewed_at;
    *spin = (struct spin){spin->reviewed_at && !often && !long_waits, now, jobs_sent, usage};
}

uint64_t spin_wake(struct spin *spin, uint64_t now, uint64_t jobs_sent, uint64_t due) {
    if (due <= now) return due;
    if (!spin->reviewed_at ||
        (now >= spin->reviewed_at + REVIEW_SPAN && jobs_sent - spin->jobs_at_review >= REVIEW_JOBS))
        review(spin, now, jobs_sent);
    /* Whoever else wants this core gets it now, and that shows in the next review. Before a sleep it would not. */
    sched_yield();
    return spin->allowed ? clock_between(LEAD, due) : due;
}
