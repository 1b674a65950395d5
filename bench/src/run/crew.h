/* The workers of one test, as the reporter thread sees them: it gives them all one order, and merges their
 * slices. The functions that read results may be called only while the crew is not busy. */
#pragma once

#include "worker/worker.h"

struct crew {
    const struct plan *plan;
    struct worker **workers;
    size_t count;
    int bell; /* readable when a slice is finished, or an order is */
    _Atomic uint64_t origin;
    struct slice *merged;
    uint64_t next_index;
};

/* `stream` keeps the random numbers of one test apart from another's. After a failure too, call crew_stop(). */
bool crew_start(struct crew *crew, const struct plan *plan, const struct test *test, uint64_t stream,
                struct failure *failure);
void crew_stop(struct crew *crew);

void crew_order(struct crew *crew, struct order order);
/* Ends this order early, and every later one at once. */
void crew_halt(struct crew *crew);
/* Halts the others if one has failed. */
bool crew_is_busy(struct crew *crew);

/* The next slice of the window that all workers have finished, or NULL. It is valid until the next call. */
const struct slice *crew_next_slice(struct crew *crew, uint64_t *length);

bool crew_succeeded(const struct crew *crew, struct failure *failure);
bool crew_has_jobs_left(const struct crew *crew);
void crew_take_findings(struct crew *crew, struct findings *sum);
