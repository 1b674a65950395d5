/* Reads the lines that `redis-cli monitor` prints, plain or gzipped, a block at a time. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* 1700000000.123456 [0 127.0.0.1:50000] "SET" "key" "value" */
struct monitor_line {
    double time;
    int64_t database;
    struct span client;
    const struct span *words; /* at least one */
    size_t count;
};

struct monitor_listener {
    void *state;
    /* The line lasts only as long as the call. Commands that a script ran do not come here. */
    bool (*take)(void *state, const struct monitor_line *line, struct failure *failure);
    bool cut_short; /* set if the file ends in the middle of a line, or of its compression */
};

/* Closes `file`. */
bool monitor_read(int file, struct monitor_listener *listener, struct failure *failure);
