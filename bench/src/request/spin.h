/* Decides whether a paced thread may spin for its next due time. Waking from sleep takes tens of microseconds, which
 * would count as latency; but a thread that spins on a shared core delays whoever it shares it with. */
#pragma once

#include <stdbool.h>

#include "base/usage.h"

/* Starts zeroed, and so without spinning. */
struct spin {
    bool allowed;
    uint64_t rest, rests_until; /* after finding the core shared */
    uint64_t reviewed_at, jobs_at_review;
    struct usage usage_at_review;
};

/* Call it before each wait. Returns when to be awake for a job that is due at `due`. */
uint64_t spin_wake(struct spin *spin, uint64_t now, uint64_t jobs_sent, uint64_t due);
