/* The lines that the driven mode reads:
 *
 *     go [for TIME] [at UNIX_TIME]    run to the end of the test, or for a burst; now, or at that instant
 *     next                            end this test and go on to the next
 */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"

struct instruction {
    bool ends_test;
    uint64_t start;    /* on the monotonic clock; 0 is now */
    uint64_t duration; /* or NEVER */
};

/* Starts zeroed. */
struct driver {
    struct buffer pending;
    bool closed;
};

/* Call it when standard input is readable. */
void driver_read(struct driver *driver);
bool driver_has_line(const struct driver *driver);
bool driver_take(struct driver *driver, struct instruction *instruction, struct failure *failure);
