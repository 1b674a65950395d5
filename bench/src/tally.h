/* Counts with a latency histogram: of a slice, a command, a node or a whole test. Starts zeroed. */
#pragma once

#include "histogram.h"

enum count {
    COUNT_OPS,
    COUNT_ERRORS,
    COUNT_HITS,
    COUNT_MISSES,
    COUNT_JOBS, /* that met no error */
    COUNT_BYTES_SENT,
    COUNT_BYTES_RECEIVED,
    COUNT_REDIRECTS,
    COUNT_UNANSWERED, /* at the end, or when their connection was lost */
    COUNT_UNSENT,
    COUNT_TIMED_OUT,
    COUNT_CONNECTS,
    COUNT_DISCONNECTS, /* not planned */
    COUNT_KINDS
};

extern const char *const count_names[COUNT_KINDS];

struct tally {
    uint64_t counts[COUNT_KINDS];
    struct hdr_histogram *latency;
};

/* A thread's part of a time slice. */
struct slice {
    struct tally tally;
    uint64_t index; /* within its burst */
    struct slice *next;
    uint64_t ops_by_millisecond[];
};

void tally_add(struct tally *sum, const struct tally *part);
void tally_clear(struct tally *tally);
void tally_free(struct tally *tally);
/* Requests that are in the latency at their age, not at a reply. */
uint64_t tally_abandoned(const struct tally *tally);

struct slice *slice_new(uint64_t length);
void slice_add(struct slice *sum, const struct slice *part, uint64_t length);
void slice_clear(struct slice *slice, uint64_t length);
/* Frees a whole list. */
void slice_free(struct slice *slice);
