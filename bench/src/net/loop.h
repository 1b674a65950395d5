/* One thread's epoll set, with a timer. */
#pragma once

#include <sys/epoll.h>

#include "base/clock.h"
#include "base/failure.h"

enum { EVENT_BATCH = 256 };

struct loop {
    uint64_t now;           /* as last read */
    struct failure failure; /* once set, the thread's work is over */
    int epoll, timer;
    uint64_t timer_due;
};

/* These two set errno if they fail. After a failure too, call loop_free(). */
bool loop_init(struct loop *loop);
/* Makes an eventfd end the wait. */
bool loop_wake_on(struct loop *loop, int fd);
void loop_free(struct loop *loop);

/* Sleeps until `wake` at most, and returns the number of events. Those without a pointer only end the wait. */
int loop_wait(struct loop *loop, uint64_t wake, struct epoll_event events[EVENT_BATCH]);
