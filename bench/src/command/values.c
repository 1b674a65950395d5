#include "command/values.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { RANDOM_WINDOWS = 1 << 18 };

static void fill_pool(char *pool, size_t size, const struct value_options *options, uint64_t seed) {
    struct random random = random_stream(options->random ? seed : 0, UINT64_MAX);
    size_t fill_length = options->fill ? strlen(options->fill) : 0;
    uint64_t bits = 0;
    for (size_t i = 0; i < size; i++, bits >>= 8) {
        if (i % 8 == 0) bits = random_next(&random);
        if (fill_length) pool[i] = options->fill[i % fill_length];
        /* Letters compress about as badly as redis-benchmark's values, and never look like an integer. */
        else pool[i] = (char)(options->random ? bits : 'A' + (bits & 32) + (bits & 31) % 26);
    }
}

void values_init(struct values *values, const struct value_options *options, uint64_t seed) {
    const struct size_list *list = &options->sizes;
    *values = (struct values){.options = options, .smallest = UINT64_MAX};
    for (size_t i = 0; i < list->count; i++) {
        if (list->sizes[i].low < values->smallest) values->smallest = list->sizes[i].low;
        if (list->sizes[i].high > values->largest) values->largest = list->sizes[i].high;
    }
    weighted_choice_init(&values->size_choice, list->weights, list->count);
    size_t size = values->largest + (options->random ? RANDOM_WINDOWS : 0);
    values->pool = memory_new(size, 1);
    fill_pool(values->pool, size, options, seed);
}

char *values_write(const struct values *values, char *out, uint64_t size, uint64_t noise) {
    if (!values->options->random) return mempcpy(out, values->pool, size);
    /* A window of the pool costs one copy; the noise at its start keeps values distinct. */
    memcpy(out, values->pool + noise % RANDOM_WINDOWS, size);
    memcpy(out, &noise, size < sizeof noise ? size : sizeof noise);
    return out + size;
}

void values_free(struct values *values) {
    free(values->pool);
    weighted_choice_free(&values->size_choice);
}
