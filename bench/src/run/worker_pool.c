#include "run/worker_pool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory.h"

bool worker_pool_start(struct worker_pool *pool, const struct plan *plan, const struct test *test, uint64_t stream,
                       struct failure *failure) {
    const struct options *options = &plan->options;
    *pool = (struct worker_pool){
        .plan = plan,
        .workers = memory_new(options->threads, sizeof(struct worker *)),
        .wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .merged = slice_new(options->slice),
    };
    pool->messages_size = sizeof *pool->messages + test->channels.count * sizeof *pool->messages->published;
    pool->messages = memory_new(1, pool->messages_size);
    if (pool->wakeup < 0) return FAIL(failure, "cannot start: %s; raise `ulimit -n`", strerror(errno));
    for (; pool->count < options->threads; pool->count++) {
        struct share share = {pool->count * options->parts + options->part, options->threads * options->parts,
                              options->clients};
        pool->workers[pool->count] = worker_start(plan, test, stream, share, pool->wakeup, failure);
        if (!pool->workers[pool->count]) return false;
    }
    return true;
}

void worker_pool_stop(struct worker_pool *pool) {
    for (size_t i = 0; i < pool->count; i++) worker_stop(pool->workers[i]);
    if (pool->wakeup >= 0) close(pool->wakeup);
    slice_free(pool->merged);
    free(pool->messages);
    free(pool->workers);
}

void worker_pool_order(struct worker_pool *pool, struct order order) {
    atomic_store(&pool->origin, 0);
    order.origin = &pool->origin;
    order.messages = memset(pool->messages, 0, pool->messages_size);
    atomic_store(&pool->messages->publishing_threads, pool->count);
    pool->next_index = order.kind == ORDER_RUN ? 0 : NEVER;
    for (size_t i = 0; i < pool->count; i++) mailbox_send(&pool->workers[i]->mailbox, order);
}

void worker_pool_halt(struct worker_pool *pool) {
    for (size_t i = 0; i < pool->count; i++) mailbox_halt(&pool->workers[i]->mailbox);
}

bool worker_pool_is_busy(struct worker_pool *pool) {
    eventfd_t wakeups;
    eventfd_read(pool->wakeup, &wakeups);
    bool any = false;
    for (size_t i = 0; i < pool->count; i++) {
        uint64_t open_index;
        if (mailbox_is_busy(&pool->workers[i]->mailbox, &open_index)) any = true;
        else if (failure_is_set(&pool->workers[i]->loop.failure)) worker_pool_halt(pool);
    }
    return any;
}

const struct slice *worker_pool_next_slice(struct worker_pool *pool, uint64_t *length) {
    uint64_t index = pool->next_index, full = pool->plan->options.slice, last_index = 0, end = 0;
    bool any_busy = false;
    for (size_t i = 0; i < pool->count; i++) {
        uint64_t open_index;
        bool busy = mailbox_is_busy(&pool->workers[i]->mailbox, &open_index);
        if (busy && open_index <= index) return NULL;
        if (!busy && pool->workers[i]->window.end > end) end = pool->workers[i]->window.end;
        if (open_index > last_index) last_index = open_index;
        any_busy |= busy;
    }
    if (index > last_index) return NULL;
    *length = any_busy || index < last_index ? full : clock_between(atomic_load(&pool->origin) + index * full, end);
    if (*length == 0) *length = 1;

    slice_clear(pool->merged, full);
    pool->merged->index = pool->next_index++;
    for (size_t i = 0; i < pool->count; i++) mailbox_merge_slice(&pool->workers[i]->mailbox, pool->merged, full);
    return pool->merged;
}

bool worker_pool_succeeded(const struct worker_pool *pool, struct failure *failure) {
    for (size_t i = 0; i < pool->count; i++)
        if (failure_is_set(&pool->workers[i]->loop.failure))
            return FAIL(failure, "%s", pool->workers[i]->loop.failure.text);
    return true;
}

bool worker_pool_has_jobs_left(const struct worker_pool *pool) {
    for (size_t i = 0; i < pool->count; i++)
        if (pool->workers[i]->load.sender.budget) return true;
    return false;
}

void worker_pool_take_details(struct worker_pool *pool, struct details *sum) {
    for (size_t i = 0; i < pool->count; i++) details_move(sum, &pool->workers[i]->window.details);
}
