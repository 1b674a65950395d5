/* What a thread learns over a whole test, beyond its slices. Starts zeroed. */
#pragma once

#include "base/numbering.h"
#include "measure/tally.h"
#include "net/tls.h"
#include "resp/reply.h"
#include "resp/topology.h"

enum { ERROR_KINDS = 32, ERROR_KIND_SIZE = 32, GAPS_KEPT = 64, DROPS_KEPT = 64, FAILOVERS_KEPT = 16 };

struct error_kind {
    char kind[ERROR_KIND_SIZE], example[REPLY_TEXT_SIZE];
    uint64_t count;
};

struct node_tally {
    char name[NODE_NAME_SIZE];
    struct tally tally;
    struct hdr_histogram *from_write; /* under pacing, where a lost node makes requests for the others late too */
};

/* From a lost connection to the first good reply that shows service is back, in the window's time. */
struct gap {
    uint64_t start, length;
};

/* The thread turned to the primary that Sentinel named. */
struct failover {
    uint64_t time;
    char address[NODE_NAME_SIZE];
};

/* A subscriber that lost its connection, with its counts over the whole window. */
struct drop {
    uint64_t subscriber, time, received;
    uint64_t missed; /* UNSET where that is not known */
};

struct details {
    struct tally *commands; /* kept only for tests of several commands */
    size_t command_count;
    struct node_tally *nodes; /* kept only in a cluster */
    size_t node_count;
    struct hdr_histogram *timings[TIMING_KINDS];
    struct cardinality keys; /* that a replay sent */
    uint64_t resumed;
    struct tls_facts tls;
    bool wrong_name, ended_in_gap;
    struct error_kind errors[ERROR_KINDS];
    size_t error_kind_count;
    char retry_cause[REPLY_TEXT_SIZE]; /* the first */
    struct drop drops[DROPS_KEPT];
    size_t drop_count;

    /* Merging keeps these from the thread where they are worst. */
    struct gaps {
        struct gap list[GAPS_KEPT];
        size_t count;
        uint64_t total;
    } gaps;
    struct failovers {
        struct failover list[FAILOVERS_KEPT];
        size_t count;
    } failovers;
    uint64_t sentinel_silence; /* the longest time without an answer */
    uint64_t busy;             /* working or waiting for a core */
    uint64_t behind;           /* under pacing: how far the schedule had run ahead at the end */

    uint64_t cpu, spin;
    uint64_t paused;        /* under pacing: time for which blocking reads left no client free */
    uint64_t late, blocked; /* under pacing: time with a job overdue, and the part with no client free */
};

static inline void details_time(struct details *details, enum timing timing, uint64_t nanoseconds) {
    histogram_record(histogram_needed(&details->timings[timing]), nanoseconds, 1);
}

struct tally *details_command(struct details *details, size_t command);
struct node_tally *details_node(struct details *details, const struct topology *topology, size_t node);
void details_note_error(struct details *details, const char *text, uint64_t count);
void details_note_retry(struct details *details, const char *cause);
void details_note_gap(struct details *details, struct gap gap);
void details_note_failover(struct details *details, uint64_t time, const struct node *primary);
void details_note_drop(struct details *details, struct drop drop);
/* Adds `part` to `sum`, and leaves `part` empty. */
void details_move(struct details *sum, struct details *part);
void details_free(struct details *details);
