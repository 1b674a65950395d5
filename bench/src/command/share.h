/* How clients and turns are dealt to threads, so that threads need not talk to each other.
 *
 * Thread t of T owns clients t, t + T, t + 2T and so on. The jobs of a test are numbered by turn, and turn k
 * falls to the thread that owns client k mod C. Sequential keys, replay and pacing all follow the turn.
 * Under --part, the threads of all the generators are numbered together. */
#pragma once

#include <stdint.h>

struct share {
    uint64_t thread, threads, clients;
};

/* The size of part `index` when `total` is cut into `parts`. The first parts take the remainder. */
static inline uint64_t share_size(uint64_t total, uint64_t parts, uint64_t index) {
    return total / parts + (index < total % parts);
}

static inline uint64_t share_start(uint64_t total, uint64_t parts, uint64_t index) {
    uint64_t remainder = total % parts;
    return total / parts * index + (index < remainder ? index : remainder);
}

static inline uint64_t share_clients(const struct share *share) {
    return share_size(share->clients, share->threads, share->thread);
}

/* The turn of the thread's nth job, and so also the number of its nth client. */
static inline uint64_t share_turn(const struct share *share, uint64_t nth) {
    if (share->threads == 1) return nth;
    uint64_t mine = share_clients(share);
    return nth / mine * share->clients + nth % mine * share->threads + share->thread;
}
