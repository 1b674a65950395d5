/* The only contact between the reporter and a worker: orders go one way, finished slices the other. Both sides
 * touch it a few times per slice, never per request. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "measure/message_counts.h"
#include "measure/tally.h"

enum order_kind { ORDER_CONNECT, ORDER_RUN, ORDER_QUIT };

struct order {
    enum order_kind kind;
    bool warms_up;
    uint64_t start;    /* not before this instant */
    uint64_t duration; /* or NEVER */
    uint64_t elapsed;  /* in the earlier bursts of this test */
    /* The first worker to start sets it, and the window begins there. */
    _Atomic uint64_t *origin;
    struct message_counts *messages;
};

struct mailbox {
    pthread_mutex_t lock;
    pthread_cond_t ordered;
    struct order order;
    bool has_order, busy;
    struct slice *first, *last, *spare;
    uint64_t open_index; /* every slice before this one has been posted, or is empty */
    atomic_bool halt;    /* end the order early */
    int worker_wakeup, reporter_wakeup;
};

/* `reporter_wakeup` is an eventfd that stays the caller's. */
bool mailbox_init(struct mailbox *mailbox, int reporter_wakeup);
void mailbox_free(struct mailbox *mailbox);

/* The reporter's side. While the worker is not busy, the reporter may read and change the rest of it. */
void mailbox_send(struct mailbox *mailbox, struct order order);
void mailbox_halt(struct mailbox *mailbox);
bool mailbox_is_busy(struct mailbox *mailbox, uint64_t *open_index);
void mailbox_merge_slice(struct mailbox *mailbox, struct slice *sum, uint64_t length);

/* The worker's side. mailbox_swap() posts a slice, unless NULL, and returns an empty one for `next_index`. */
struct order mailbox_await(struct mailbox *mailbox);
struct slice *mailbox_swap(struct mailbox *mailbox, struct slice *finished, uint64_t next_index, uint64_t length);
void mailbox_finish(struct mailbox *mailbox, struct slice *last);
