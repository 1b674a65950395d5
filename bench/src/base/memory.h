/* Allocation that cannot return NULL: out of memory, the program says so and exits. */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Zeroed. Release with free(). */
void *memory_new(size_t count, size_t size) __attribute__((returns_nonnull, malloc));

/* Grows an array of `count` items to `count + 1`, and zeroes the new one. Use it for every growth of that
 * array: the capacity is implied by the count. */
void *memory_extend(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

void *memory_resize(void *block, size_t bytes) __attribute__((returns_nonnull));

/* Half of the machine's memory, in bytes: the most that a run may plan to take. */
size_t memory_budget(void);

_Noreturn void memory_exhausted(void);
