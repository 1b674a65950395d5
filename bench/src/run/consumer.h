/* What a run tells its outputs. main.c lists them; each hears every event, in order, on the reporter thread. */
#pragma once

#include "run/result.h"

enum event_kind {
    EVENT_START,   /* a test's clients are connected */
    EVENT_READY,   /* in the driven mode: it waits for its first `go` */
    EVENT_SLICE,   /* already added to the result */
    EVENT_DONE,    /* in the driven mode: a `go` has been carried out */
    EVENT_SUMMARY, /* the result is whole */
};

/* Valid only during the call. */
struct event {
    enum event_kind kind;
    const struct result *result;
    const struct tally *tally; /* of the slice or the burst */
    uint64_t length;           /* likewise */
    double began;              /* likewise, in Unix time */
    const struct slice *slice; /* for its commands */
    bool finished;             /* the burst was the test's last */
};

struct consumer {
    /* Returns false once its output is broken, which ends the run. NULL ends a list. */
    bool (*consume)(void *state, const struct event *event);
    void *state;
};
