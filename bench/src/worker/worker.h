/* A worker is one thread with an event loop. It owns all that it writes to, and carries out the orders in its
 * mailbox. */
#pragma once

#include "worker/load.h"
#include "worker/subscriber_pool.h"

struct worker {
    const struct options *options;
    struct loop loop;
    struct window window;
    struct load load;
    struct subscriber_pool subscribers;
    pthread_t thread;
    struct mailbox mailbox;
    struct topology topology;
    struct connections connections;
};

/* Starts the thread, which then waits for orders. Returns NULL on failure. */
struct worker *worker_start(const struct plan *plan, const struct test *test, uint64_t stream, struct share share,
                            int reporter_wakeup, struct failure *failure);
void worker_stop(struct worker *worker);
