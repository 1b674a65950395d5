/* A worker's measured window: its times, and where all that happens in it is counted. */
#pragma once

#include "measure/details.h"
#include "measure/mailbox.h"
#include "net/loop.h"

struct window {
    struct loop *loop;
    struct mailbox *mailbox; /* takes the finished slices */
    bool running;
    bool by_command; /* the commands' tallies leave with each slice */
    uint64_t origin, deadline, last_activity, end;
    uint64_t last_reply; /* to a blocking read */
    bool lingers;        /* only blocking reads are left: they are counted, but their time is not */
    uint64_t elapsed;    /* in the earlier bursts of this test */
    struct slice *slice;
    uint64_t slice_length, slice_start, slice_end;
    struct details details;
};

void window_begin(struct window *window, const struct order *order);
/* Fixes its end, and sets the loop's time to that. `counted_out` says that every job was done. */
void window_end(struct window *window, bool counted_out);
void window_next_slice(struct window *window);
/* Gives up the open slice, if there is one. */
struct slice *window_take_slice(struct window *window);

/* Marks the loop's time as part of the window, and makes sure that it falls in the open slice. */
static inline void window_note_activity(struct window *window) {
    window->last_activity = window->loop->now;
    if (window->last_activity >= window->slice_end) window_next_slice(window);
}

/* An instant of the open burst, in the window's time. */
static inline uint64_t window_time(const struct window *window, uint64_t instant) {
    return window->elapsed + clock_between(window->origin, instant);
}

static inline void window_count(struct window *window, enum count kind, uint64_t count) {
    window->slice->tally.counts[kind] += count;
}
