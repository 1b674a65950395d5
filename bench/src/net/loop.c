#include "net/loop.h"

#include <sys/timerfd.h>
#include <unistd.h>

bool loop_init(struct loop *loop) {
    *loop = (struct loop){.now = clock_now(), .epoll = epoll_create1(EPOLL_CLOEXEC)};
    loop->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    return loop->epoll >= 0 && loop->timer >= 0 && loop_wake_on(loop, loop->timer);
}

bool loop_wake_on(struct loop *loop, int fd) {
    return epoll_ctl(loop->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET}) == 0;
}

void loop_free(struct loop *loop) {
    if (loop->epoll >= 0) close(loop->epoll);
    if (loop->timer >= 0) close(loop->timer);
}

/* The timer is armed once per change, where a timeout of epoll_wait() would cost the kernel a timer per call. */
int loop_wait(struct loop *loop, uint64_t wake, struct epoll_event events[EVENT_BATCH]) {
    bool sleeps = wake > loop->now;
    if (sleeps && wake != NEVER && (wake < loop->timer_due || loop->timer_due <= loop->now)) {
        struct itimerspec when = {.it_value = {(time_t)(wake / SECOND), (long)(wake % SECOND)}};
        timerfd_settime(loop->timer, TFD_TIMER_ABSTIME, &when, NULL);
        loop->timer_due = wake;
    }
    return epoll_wait(loop->epoll, events, EVENT_BATCH, sleeps ? -1 : 0);
}
