/* Preloaded into a server, this makes it slower by a known share: before each epoll_wait() it spins for
 * SLOWDOWN_PERCENT of the time that has passed since the last one returned. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>

static int (*real_wait)(int, struct epoll_event *, int, int);
static double share;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((constructor)) static void start(void) {
    const char *percent = getenv("SLOWDOWN_PERCENT");
    share = percent ? strtod(percent, NULL) / 100 : 0;
    real_wait = (int (*)(int, struct epoll_event *, int, int))dlsym(RTLD_NEXT, "epoll_wait");
}

int epoll_wait(int epoll, struct epoll_event *events, int most, int timeout) {
    static _Thread_local double woke;
    double time = now(), until = woke > 0 ? time + share * (time - woke) : 0;
    while (time < until) time = now();
    int count = real_wait(epoll, events, most, timeout);
    woke = now();
    return count;
}
