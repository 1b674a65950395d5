/* Which of a thread's numbered writes were acknowledged, and when. It keeps ranges of numbers, each with the times of
 * its first and last acknowledgement. Those are a millisecond apart at most, and more as the ranges grow many. */
#pragma once

#include <stddef.h>

#include "base/clock.h"

struct acknowledged_range {
    uint64_t first, count;
    uint64_t earliest, latest; /* in the window's time */
};

/* Starts zeroed. */
struct ledger {
    struct acknowledged_range *ranges; /* in order of number */
    size_t count, capacity;
    unsigned coarsenings; /* each has doubled the time that a range may span */
    uint64_t acknowledged, refused;
};

/* Each number at most once, in any order. */
void ledger_acknowledge(struct ledger *ledger, uint64_t number, uint64_t time);
/* Leaves it empty. */
void ledger_free(struct ledger *ledger);
