/* Splits a line at spaces, with redis-cli's quoting. */
#pragma once

#include "base/buffer.h"

struct split {
    struct span *words;
    size_t count;
    char **storage;
};

bool split_line(struct split *split, const char *line, struct failure *failure);
void split_free(struct split *split);
