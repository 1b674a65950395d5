#include "command/keys.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

static double zipf_ratio(const struct keys *keys, uint64_t offset, uint64_t base) {
    return pow(((double)base + keys->first_rank) / ((double)offset + keys->first_rank), keys->exponent);
}

/* Cuts the keys into bands within which the weight hardly falls. A draw picks a band as if all its keys had
 * the first one's weight, picks a key in it, and rejects in proportion: exact, and nearly always without a
 * call of pow(). */
static void build_zipf_bands(struct keys *keys) {
    double *weights = NULL;
    size_t count = 0;
    for (uint64_t first = 0; first < keys->count; count++) {
        uint64_t width = 1 + (first + (uint64_t)keys->first_rank) / 32;
        if (width > keys->count - first) width = keys->count - first;
        keys->bands = memory_extend(keys->bands, count, sizeof *keys->bands);
        weights = memory_extend(weights, count, sizeof *weights);
        keys->bands[count] = (struct zipf_band){first, width, zipf_ratio(keys, first + width - 1, first)};
        weights[count] = (double)width * zipf_ratio(keys, first, 0);
        first += width;
    }
    weighted_choice_init(&keys->band_choice, weights, count);
    free(weights);
}

uint64_t keys_draw_zipf(const struct keys *keys, struct random *random) {
    for (;;) {
        const struct zipf_band *band = &keys->bands[weighted_choice_draw(&keys->band_choice, random)];
        uint64_t offset = band->first + random_below(random, band->width);
        double chance = random_unit(random);
        if (chance <= band->lowest_ratio || chance <= zipf_ratio(keys, offset, band->first)) return offset;
    }
}

uint64_t keys_draw_gaussian(const struct keys *keys, struct random *random) {
    for (;;) {
        double steps = floor(keys->past_centre + keys->stddev * random_normal(random) + 0.5);
        if (fabs(steps) > (double)keys->count) continue;
        uint64_t offset = keys->centre + (uint64_t)(int64_t)steps; /* below the first key, it wraps past the last */
        if (offset < keys->count) return offset;
    }
}

bool keys_init(struct keys *keys, const struct key_options *options, struct failure *failure) {
    *keys = (struct keys){
        .given = options->keyspace != UNSET || options->max != UNSET,
        .min = options->min == UNSET ? 0 : options->min,
        .count = 1,
        .exponent = options->zipf_exponent,
        .first_rank = (double)options->zipf_first_rank,
    };
    if (!keys->given && (options->min != UNSET || options->pattern != KEYS_UNIFORM))
        return FAIL(failure, "--key-min, --key-pattern and --sequential need a range of keys: add -r or --key-max");
    if (options->max < keys->min) return FAIL(failure, "--key-max is below --key-min; swap them");
    if (options->max != UNSET) keys->count = options->max - keys->min + 1;
    if (options->keyspace != UNSET && options->keyspace > 0) keys->count = options->keyspace;

    double count = (double)keys->count;
    double mean = options->mean < 0 ? (count - 1) / 2 : options->mean - (double)keys->min;
    keys->stddev = options->stddev < 0 ? count / 6 : options->stddev;
    /* Draws outside the range are thrown away, so enough of the bell must lie within it. */
    if (mean < 0 || mean > count - 1) return FAIL(failure, "--key-mean must lie within the keys");
    keys->centre = (uint64_t)mean < keys->count ? (uint64_t)mean : keys->count - 1;
    keys->past_centre = mean - floor(mean);
    if (keys->stddev > 10 * count)
        return FAIL(failure, "--key-stddev is over ten times the range; use --key-pattern uniform");
    build_zipf_bands(keys);
    return true;
}

void keys_free(struct keys *keys) {
    free(keys->bands);
    weighted_choice_free(&keys->band_choice);
}
