/* Sizes and content of values. Read-only once built. */
#pragma once

#include "base/random.h"
#include "options/options.h"

struct values {
    const struct value_options *options;
    uint64_t smallest, largest;
    struct weighted_choice size_choice;
    char *pool;
};

void values_init(struct values *values, const struct value_options *options, uint64_t seed);
void values_free(struct values *values);

static inline uint64_t values_draw_size(const struct values *values, struct random *random) {
    const struct size_list *list = &values->options->sizes;
    const struct range *size = &list->sizes[list->count > 1 ? weighted_choice_draw(&values->size_choice, random) : 0];
    return size->low + random_below(random, size->high - size->low + 1);
}

/* Under --random-data, `noise` decides the content. Returns the end of the value. */
char *values_write(const struct values *values, char *out, uint64_t size, uint64_t noise);
