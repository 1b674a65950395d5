/* What became of the writes of -t durability. Starts zeroed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/failure.h"

enum { LOSS_PERIODS_KEPT = 64 };

/* So many lost writes were acknowledged between these times of the window. */
struct loss_period {
    uint64_t start, end, writes;
};

struct losses {
    uint64_t acknowledged, indeterminate, refused;
    struct failure unknown; /* why they could not be read back; if it is set, what follows means nothing */
    uint64_t lost;
    struct loss_period periods[LOSS_PERIODS_KEPT + 1]; /* in order; the last is room to work in */
    size_t period_count;
};

/* In any order. Periods that are close become one, and so do the closest two of too many. */
void losses_add(struct losses *losses, struct loss_period period);
