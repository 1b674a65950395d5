/* A worker is one thread with an epoll loop. It owns its clients, random state, counters and histograms.
 *
 * A client is one user of the server with a pipeline of -P jobs. It has a link, a connection, to each node.
 * A flight is a job on its way, and a request is one of its commands on one link.
 *
 * worker.c runs the loop, link.c opens and closes links, issue.c sends jobs, collect.c counts replies,
 * route.c follows a cluster, and pace.c keeps to a schedule. */
#pragma once

#include "findings.h"
#include "mailbox.h"
#include "plan.h"
#include "schedule.h"
#include "spin.h"

struct flight {
    const struct job *job;
    uint64_t began; /* when it was due; without pacing, when its first request was written */
    struct flight *next_free;
    uint32_t waiting; /* for this many replies */
    uint16_t redirects;
    bool failed;
    uint64_t numbers[];
};

static inline size_t flight_size(const struct test *test) {
    return sizeof(struct flight) + test->most_variables * sizeof(uint64_t);
}

struct request {
    struct flight *flight;
    const struct step *step; /* NULL for one that is not counted: ASKING, SELECT, or part of a repeat */
    uint64_t written;        /* 0 until the next flush */
};

enum link_state { LINK_CLOSED, LINK_WAITING, LINK_CONNECTING, LINK_HANDSHAKE, LINK_GREETING, LINK_READY };

/* A MOVED or ASK, kept until the last reply of its unit has come. */
struct redirect {
    const struct step *from; /* the first step that it hit; NULL if there is no redirect */
    uint16_t node;
    bool asking;
};

struct link {
    enum link_state state;
    uint16_t node;
    bool dirty, heard;
    struct client *client;
    struct link *next_dirty;
    struct transport transport;

    struct buffer out;
    size_t sent;
    size_t primed; /* so many bytes of `out` still hold copies of the test's only command */
    /* A ring. [head, stamped) have their time of writing, [stamped, tail) get it at the next flush. */
    struct request *requests;
    size_t head, stamped, tail, ring_size;
    struct redirect redirect;
    int64_t database;

    bool holds_client; /* its client starts no job until it is ready */
    bool redials;      /* its last attempt to connect met a full backlog */
    const struct greeting *greeting;
    size_t greeting_sent;
    unsigned greeting_replies, addresses_tried, address;
    uint64_t stage_began, deadline, down_since, backoff;
    struct reply_scanner scanner;
};

struct client {
    uint64_t number;     /* in the whole run */
    struct link **links; /* by node; NULL where none was needed yet */
    size_t link_count;
    uint64_t in_flight, quota;
    uint64_t since_connect; /* requests */
    unsigned held;          /* by so many links */
    bool joined, queued;
    struct client *next_free;
    size_t mix_job;
    uint64_t mix_repeats;
    struct job_place *places; /* by job, if the test needs them */
};

struct pacer {
    struct client *first_free, *last_free;
    uint64_t last_due;
    uint64_t covered;   /* this much of the schedule belongs to earlier bursts */
    uint64_t zero;      /* the instant that the schedule's times count from in this one */
    uint64_t accounted; /* lateness has been added up to this time */
    bool was_blocked;
    struct spin spin;
};

struct worker {
    const struct plan *plan;
    const struct options *options;
    const struct test *test;
    struct source source;
    struct topology topology;
    struct client *clients;
    size_t client_count;

    uint64_t now; /* as last read */
    bool running, issuing, paced;
    bool detailed; /* replies are also counted by command, node or job, or from two starting times */
    bool primes;   /* the test is one command of a fixed size */
    uint64_t budget, in_flight, opening; /* jobs left, jobs on their way, links being opened */
    uint64_t jobs_begun, *passes, reads_routed;
    char *flights;
    struct flight *free_flights;
    struct link *dirty;
    struct buffer key; /* scratch, for routing */
    struct schedule schedule;
    struct pacer pacer;

    uint64_t origin, deadline, elapsed, last_activity, end;
    struct slice *slice;
    uint64_t slice_start, slice_end;
    struct findings findings;
    uint64_t gap_since, next_refresh;
    uint16_t gap_slot;

    int epoll, timer;
    uint64_t timer_due, next_sweep;
    char *input;
    struct failure failure;
    pthread_t thread;
    struct mailbox mailbox;
};

/* Starts the thread, which then waits for orders. Returns NULL on failure. */
struct worker *worker_start(const struct plan *plan, const struct test *test, uint64_t stream, struct share share,
                            int reporter_bell, struct failure *failure);
void worker_stop(struct worker *worker);

/* Keeps the first failure, which ends the order. */
void worker_fail(struct worker *worker, const struct link *link, const struct failure *cause);
void worker_next_slice(struct worker *worker);

/* Marks `now` as part of the window, and makes sure that it falls in the open slice. */
static inline void worker_note_activity(struct worker *worker) {
    worker->last_activity = worker->now;
    if (worker->now >= worker->slice_end) worker_next_slice(worker);
}

static inline void worker_count(struct worker *worker, enum count kind, uint64_t count) {
    worker->slice->tally.counts[kind] += count;
}
