#include "measure/ledger.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { FEWEST_TO_COARSEN = 1 << 16, MOST_COARSENINGS = 24 };

/* Extends `left` over `right`, if they touch and are close enough in time. */
static bool join(const struct ledger *ledger, struct acknowledged_range *left, const struct acknowledged_range *right) {
    uint64_t earliest = clock_earlier(left->earliest, right->earliest);
    uint64_t latest = left->latest > right->latest ? left->latest : right->latest;
    if (left->first + left->count != right->first || latest - earliest > MILLISECOND << ledger->coarsenings)
        return false;
    *left = (struct acknowledged_range){left->first, left->count + right->count, earliest, latest};
    return true;
}

/* Returns how many ranges still touch the one before them, and so could be joined by coarsening further. */
static size_t coarsen(struct ledger *ledger) {
    struct acknowledged_range *last = ledger->ranges;
    size_t touching = 0;
    ledger->coarsenings++;
    for (const struct acknowledged_range *range = last + 1; range < ledger->ranges + ledger->count; range++) {
        if (join(ledger, last, range)) continue;
        touching += last->first + last->count == range->first;
        *++last = *range;
    }
    ledger->count = (size_t)(last - ledger->ranges) + 1;
    return touching;
}

static void make_room(struct ledger *ledger) {
    bool crowded = ledger->count >= FEWEST_TO_COARSEN;
    while (crowded && ledger->coarsenings < MOST_COARSENINGS)
        crowded = coarsen(ledger) > ledger->capacity / 2 && 4 * ledger->count >= 3 * ledger->capacity;
    if (4 * ledger->count < 3 * ledger->capacity) return;
    ledger->capacity = ledger->capacity ? 2 * ledger->capacity : 64;
    ledger->ranges = memory_resize(ledger->ranges, ledger->capacity * sizeof *ledger->ranges);
}

void ledger_acknowledge(struct ledger *ledger, uint64_t number, uint64_t time) {
    if (ledger->count == ledger->capacity) make_room(ledger);
    ledger->acknowledged++;
    struct acknowledged_range *ranges = ledger->ranges, *end = ranges + ledger->count, *next = end;
    struct acknowledged_range range = {number, 1, time, time};
    while (next > ranges && next[-1].first > number) next--; /* replies come nearly in order */
    if (next > ranges && join(ledger, next - 1, &range)) {
        if (next == end || !join(ledger, next - 1, next)) return;
        memmove(next, next + 1, (size_t)(end - next - 1) * sizeof range);
        ledger->count--;
        return;
    }
    if (next == end || !join(ledger, &range, next)) {
        memmove(next + 1, next, (size_t)(end - next) * sizeof range);
        ledger->count++;
    }
    *next = range;
}

void ledger_free(struct ledger *ledger) {
    free(ledger->ranges);
    *ledger = (struct ledger){0};
}
