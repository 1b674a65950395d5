#include "run/losses.h"

#include <string.h>

#include "base/clock.h"

#define SHORTEST_PAUSE (100 * MILLISECOND)

static uint64_t pause_after(const struct loss_period *period) { return clock_between(period->end, period[1].start); }

static void join_next(struct losses *losses, struct loss_period *period) {
    if (period[1].end > period->end) period->end = period[1].end;
    period->writes += period[1].writes;
    losses->period_count--;
    memmove(period + 1, period + 2, (size_t)(losses->periods + losses->period_count - period - 1) * sizeof *period);
}

void losses_add(struct losses *losses, struct loss_period period) {
    struct loss_period *periods = losses->periods;
    size_t at = losses->period_count++;
    for (; at > 0 && periods[at - 1].start > period.start; at--) periods[at] = periods[at - 1];
    periods[at] = period;
    losses->lost += period.writes;
    while (losses->period_count > 1) {
        struct loss_period *closest = periods;
        for (size_t i = 1; i + 1 < losses->period_count; i++)
            if (pause_after(&periods[i]) < pause_after(closest)) closest = &periods[i];
        if (pause_after(closest) >= SHORTEST_PAUSE && losses->period_count <= LOSS_PERIODS_KEPT) return;
        join_next(losses, closest);
    }
}
