/* Key numbers and their random distributions. Read-only once built, so threads may use one together. */
#pragma once

#include "base/random.h"
#include "options/options.h"

struct zipf_band {
    uint64_t first, width;
    double lowest_ratio; /* weight of its last key over that of its first */
};

struct keys {
    bool given; /* false: no range was asked for, and __rand_int__ stays as it is written */
    uint64_t min, count;
    uint64_t centre; /* the mean's whole part, kept apart because a double cannot count 10^18 keys */
    double past_centre, stddev;
    double exponent, first_rank;
    struct zipf_band *bands;
    struct weighted_choice band_choice;
};

bool keys_init(struct keys *keys, const struct key_options *options, struct failure *failure);
void keys_free(struct keys *keys);

/* Each returns an offset from `min`. */
uint64_t keys_draw_zipf(const struct keys *keys, struct random *random);
uint64_t keys_draw_gaussian(const struct keys *keys, struct random *random);
