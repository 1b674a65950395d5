/* Counts with a latency histogram: of a slice, a command, a node or a whole test. Starts zeroed. */
#pragma once

#include "base/histogram.h"

/* An entry here is a field of every slice, summary and done record, and is listed in the start record. */
#define COUNTERS(ENTRY)                                                                                                \
    ENTRY(COUNT_OPS, "ops")                                                                                            \
    ENTRY(COUNT_ERRORS, "errors")                                                                                      \
    ENTRY(COUNT_HITS, "hits")                                                                                          \
    ENTRY(COUNT_MISSES, "misses")                                                                                      \
    ENTRY(COUNT_JOBS, "jobs") /* that met no error */                                                                  \
    ENTRY(COUNT_BYTES_SENT, "bytes_sent")                                                                              \
    ENTRY(COUNT_BYTES_RECEIVED, "bytes_received")                                                                      \
    ENTRY(COUNT_REDIRECTS, "redirects")                                                                                \
    ENTRY(COUNT_ASKS, "asks") /* among the redirects */                                                                \
    ENTRY(COUNT_RETRIES, "retries")                                                                                    \
    ENTRY(COUNT_RETRIED, "retried")       /* requests, each once */                                                    \
    ENTRY(COUNT_UNANSWERED, "unanswered") /* at the end, or when their connection was lost */                          \
    ENTRY(COUNT_UNSENT, "unsent")                                                                                      \
    ENTRY(COUNT_WAITING, "waiting") /* in a blocking read at the end, or behind one */                                 \
    ENTRY(COUNT_TIMED_OUT, "timed_out")                                                                                \
    ENTRY(COUNT_SHORT_WAITS, "short_waits")                                                                            \
    ENTRY(COUNT_CONNECTS, "connects")                                                                                  \
    ENTRY(COUNT_DISCONNECTS, "disconnects") /* not planned */                                                          \
    ENTRY(COUNT_DELIVERED, "delivered")                                                                                \
    ENTRY(COUNT_DRAINED, "delivered_in_drain") /* and so in no rate */                                                 \
    ENTRY(COUNT_DROPPED, "dropped_subscribers")                                                                        \
    ENTRY(COUNT_EXPECTED, "expected") /* copies of the messages that the server acknowledged */                        \
    ENTRY(COUNT_DUPLICATED, "duplicated")

/* The same for the summary's named histograms. One with a label also ends the table on the terminal. */
#define TIMINGS(ENTRY)                                                                                                 \
    ENTRY(TIMING_FROM_WRITE, "from_write", NULL)                                                                       \
    ENTRY(TIMING_SEND_DELAY, "send_delay", NULL)                                                                       \
    ENTRY(TIMING_JOB, "job", "whole job")                                                                              \
    ENTRY(TIMING_WAIT, "wait", "blocking reads")                                                                       \
    ENTRY(TIMING_DELIVERY, "delivery", "delivery")                                                                     \
    ENTRY(TIMING_CONNECT, "connect", "connect")                                                                        \
    ENTRY(TIMING_HANDSHAKE, "handshake", "TLS handshake")

#define AS_CONSTANT(constant, ...) constant,
enum count { COUNTERS(AS_CONSTANT) COUNT_KINDS };
enum timing { TIMINGS(AS_CONSTANT) TIMING_KINDS };

extern const char *const count_names[COUNT_KINDS], *const timing_names[TIMING_KINDS],
                                                       *const timing_labels[TIMING_KINDS];

struct tally {
    uint64_t counts[COUNT_KINDS];
    struct hdr_histogram *latency;
};

/* A thread's part of a time slice. */
struct slice {
    struct tally tally;
    struct tally *commands; /* under --by-command */
    size_t command_count;
    uint64_t index; /* within its burst */
    struct slice *next;
    uint64_t ops_by_millisecond[];
};

void tally_add(struct tally *sum, const struct tally *part);
void tally_free(struct tally *tally);
/* Requests that are in the latency at their age, not at a reply. */
uint64_t tally_abandoned(const struct tally *tally);

/* Messages that were expected and have not arrived. */
uint64_t tally_backlog(const struct tally *tally);

struct slice *slice_new(uint64_t length);
void slice_add(struct slice *sum, const struct slice *part, uint64_t length);
void slice_clear(struct slice *slice, uint64_t length);
/* Frees a whole list. */
void slice_free(struct slice *slice);
