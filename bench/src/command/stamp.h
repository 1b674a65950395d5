/* The last 16 bytes of a timed message: when it was due, who sent it, and its number. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/limit.h"

enum { STAMP_SIZE = 16, STAMP_CLIENT_BITS = 20, STAMP_MARK_BITS = 12 };
_Static_assert(LIMIT_CLIENTS <= 1 << STAMP_CLIENT_BITS, "a stamp must have room for any client's number");

struct stamp {
    uint64_t due;      /* on the clock that the generators share */
    uint32_t sequence; /* among its client's messages; it wraps */
    uint32_t client;
    uint32_t mark; /* tells a warm-up from the measurement, and this run from a stranger's */
};

/* What a thread's stamps have in common. */
struct stamping {
    uint64_t clock_shift; /* from the monotonic clock to the shared one */
    uint32_t mark;
};

static inline void stamp_pack(struct stamp stamp, uint64_t numbers[2]) {
    numbers[0] = htole64(stamp.due);
    numbers[1] = htole64((uint64_t)(stamp.mark << STAMP_CLIENT_BITS | stamp.client) << 32 | stamp.sequence);
}

static inline struct stamp stamp_read(const char *bytes) {
    uint64_t numbers[2];
    memcpy(numbers, bytes, STAMP_SIZE);
    uint64_t rest = le64toh(numbers[1]);
    return (struct stamp){le64toh(numbers[0]), (uint32_t)rest, (uint32_t)(rest >> 32) & ((1U << STAMP_CLIENT_BITS) - 1),
                          (uint32_t)(rest >> (32 + STAMP_CLIENT_BITS))};
}
