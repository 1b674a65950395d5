#include "base/split.h"

#include <hiredis/sds.h>
#include <stdlib.h>

#include "base/memory.h"

bool split_line(struct split *split, const char *line, struct failure *failure) {
    int count = 0;
    *split = (struct split){.storage = sdssplitargs(line, &count)};
    if (!split->storage) return FAIL(failure, "a quote is not closed, or has no space after it");
    split->count = (size_t)count;
    split->words = memory_new(split->count, sizeof *split->words);
    for (size_t i = 0; i < split->count; i++)
        split->words[i] = (struct span){split->storage[i], sdslen(split->storage[i])};
    return true;
}

void split_free(struct split *split) {
    sdsfreesplitres(split->storage, (int)split->count);
    free(split->words);
}
