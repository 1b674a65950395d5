#include "worker/ledger.h"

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

static void make_room(struct ledger *ledger) {
    if (ledger->count >= FEWEST_TO_COARSEN && ledger->coarsenings < MOST_COARSENINGS) {
        ledger->coarsenings++;
        size_t last = 0;
        for (size_t i = 1; i < ledger->count; i++)
            if (!join(ledger, &ledger->ranges[last], &ledger->ranges[i])) ledger->ranges[++last] = ledger->ranges[i];
        ledger->count = last + 1;
    }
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
