#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/failure.h"

_Noreturn void memory_exhausted(void) {
    fputs("respmeter-bench: out of memory; lower -c, -P or -d\n", stderr);
    _Exit(EXIT_FAILED);
}

void *memory_new(size_t count, size_t size) {
    void *block = calloc(count ? count : 1, size);
    if (!block) memory_exhausted();
    return block;
}

void *memory_resize(void *block, size_t bytes) {
    void *resized = realloc(block, bytes ? bytes : 1);
    if (!resized) memory_exhausted();
    return resized;
}

void *memory_extend(void *items, size_t count, size_t size) {
    bool full = (count & (count - 1)) == 0;
    if (full) items = memory_resize(items, (count ? 2 * count : 1) * size);
    memset((char *)items + count * size, 0, size);
    return items;
}

size_t memory_budget(void) { return (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE) / 2; }
