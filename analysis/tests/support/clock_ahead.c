/* Preloaded, it sets a process's wall clock an hour ahead. libfaketime would upset Python's sleep. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    if (status == 0 && clock == CLOCK_REALTIME) time->tv_sec += 3600;
    return status;
}
