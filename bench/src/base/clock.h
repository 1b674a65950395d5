/* Time, in nanoseconds. Every measurement uses the monotonic clock. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND 1000ULL
#define MILLISECOND 1000000ULL
#define SECOND 1000000000ULL
#define NEVER UINT64_MAX

static inline uint64_t clock_read(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now(void) { return clock_read(CLOCK_MONOTONIC); }

static inline double clock_seconds(uint64_t span) { return (double)span / (double)SECOND; }

static inline uint64_t clock_earlier(uint64_t a, uint64_t b) { return a < b ? a : b; }

static inline uint64_t clock_between(uint64_t from, uint64_t to) { return to > from ? to - from : 0; }
