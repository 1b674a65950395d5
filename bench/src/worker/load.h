/* The role of request and reply. It owns a thread's clients and the parts that serve them, gives work to each
 * client that has room, and decides what follows when a connection is lost. */
#pragma once

#include "request/replayer.h"
#include "worker/plan.h"

/* Must not move. */
struct load {
    const struct plan *plan;
    struct window *window;
    bool paced, keeps_clients;
    bool scheduled; /* either of them: a client with room does not simply take the next job */
    struct role role;
    struct clients clients;
    struct sender sender;
    struct receiver receiver;
    struct router router;
    struct pacer pacer;
    struct replayer replayer;
    uint64_t gap_since, last_gap_end, next_discovery;
    uint64_t primary_moves, sentinel_heard; /* those that it has followed; when that last answered */
    uint16_t gap_slot;
    struct discovery discovery;
};

/* For a zeroed load. `stream` keeps its random numbers apart from another test's. */
void load_init(struct load *load, const struct plan *plan, const struct test *test, struct connections *connections,
               struct window *window, struct share share, uint64_t stream);
/* After connections_free(). */
void load_free(struct load *load);

/* Between windows: asks Sentinel, and closes the connections to a server that is no longer the primary. It waits. */
void load_find_primary(struct load *load);

/* Each follows the window's function of the same name. */
void load_begin(struct load *load, bool warms_up, bool sends);
void load_end(struct load *load);

/* For a replay that has sent all: when the last entry of any thread went out, as far as this one can know. */
uint64_t load_last_sending(const struct load *load);

/* Sends what is due, and what events have queued. */
static inline void load_send(struct load *load) {
    if (load->scheduled) {
        if (load->keeps_clients) replayer_send_due(&load->replayer);
        else pacer_send_due(&load->pacer);
    }
    sender_flush(&load->sender);
}

/* For a scheduled load: when the loop must be awake. */
static inline uint64_t load_wake(struct load *load) {
    return load->keeps_clients ? replayer_wake(&load->replayer) : pacer_wake(&load->pacer);
}

/* Whether no reply is owed, other than to blocking reads. */
static inline bool load_is_drained(const struct load *load) {
    return !load->clients.in_flight || (load->sender.test->has_blocking_reads && clients_only_wait(&load->clients));
}

static inline bool load_is_done(const struct load *load) { return !load->sender.budget && !load->clients.in_flight; }
