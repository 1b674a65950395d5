/* What all threads have published in one window. A message from one thread reaches subscribers in the others, so this
 * is the one thing that they all write to. The worker pool owns it. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct message_counts {
    _Atomic uint64_t publishing_threads;
    _Atomic uint64_t expected, delivered; /* the second is added up only once a thread has stopped publishing */
    _Atomic uint64_t published[];         /* by channel */
};

static inline void message_counts_add(struct message_counts *messages, uint64_t channel, uint64_t copies) {
    atomic_fetch_add_explicit(&messages->published[channel], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&messages->expected, copies, memory_order_relaxed);
}
