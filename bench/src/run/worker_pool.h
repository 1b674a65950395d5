/* The workers of one test, as the reporter thread sees them: it gives them all one order, and merges their
 * slices. The functions that read results may be called only while the pool is not busy. */
#pragma once

#include "worker/worker.h"

struct worker_pool {
    const struct plan *plan;
    struct worker **workers;
    size_t count;
    int wakeup; /* readable when a slice is finished, or an order is */
    _Atomic uint64_t origin;
    struct message_counts *messages;
    size_t messages_size;
    struct slice *merged;
    uint64_t next_index;
};

/* `stream` keeps the random numbers of one test apart from another's. After a failure too, call worker_pool_stop(). */
bool worker_pool_start(struct worker_pool *pool, const struct plan *plan, const struct test *test, uint64_t stream,
                       struct failure *failure);
void worker_pool_stop(struct worker_pool *pool);

void worker_pool_order(struct worker_pool *pool, struct order order);
/* Ends this order early, and every later one at once. */
void worker_pool_halt(struct worker_pool *pool);
/* Halts the others if one has failed. */
bool worker_pool_is_busy(struct worker_pool *pool);

/* The next slice of the window that all workers have finished, or NULL. It is valid until the next call. */
const struct slice *worker_pool_next_slice(struct worker_pool *pool, uint64_t *length);

bool worker_pool_succeeded(const struct worker_pool *pool, struct failure *failure);
bool worker_pool_has_jobs_left(const struct worker_pool *pool);
void worker_pool_take_details(struct worker_pool *pool, struct details *sum);
