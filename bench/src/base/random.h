/* Seeded random numbers and weighted choices. Fast and repeatable, not secret. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

/* SplitMix64 (Steele, Lea and Flood, 2014). */
static inline uint64_t random_next(struct random *random) {
    uint64_t z = random->state += 0x9e3779b97f4a7c15ULL;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL;
    return z ^ (z >> 31);
}

/* In [0, bound), with a bias of at most bound / 2^64. */
static inline uint64_t random_below(struct random *random, uint64_t bound) {
    return (uint64_t)(((__uint128_t)random_next(random) * bound) >> 64);
}

/* In (0, 1), so that its logarithm is finite. */
static inline double random_unit(struct random *random) {
    return ((double)(int64_t)(random_next(random) >> 12) + 0.5) * 0x1p-52;
}

/* Unrelated streams from one seed. */
struct random random_stream(uint64_t seed, uint64_t stream);
double random_normal(struct random *random);

/* A weighted choice in constant time, by Walker's alias method. */
struct weighted_choice {
    size_t count;
    struct alias_bucket {
        uint64_t keep_below;
        size_t alias;
    } *buckets;
};

void weighted_choice_init(struct weighted_choice *choice, const double *weights, size_t count);
void weighted_choice_free(struct weighted_choice *choice);

static inline size_t weighted_choice_draw(const struct weighted_choice *choice, struct random *random) {
    __uint128_t scaled = (__uint128_t)random_next(random) * choice->count;
    size_t index = (size_t)(scaled >> 64);
    const struct alias_bucket *bucket = &choice->buckets[index];
    /* A mask in place of a branch, which would be mispredicted by design. */
    size_t keep = -(size_t)((uint64_t)scaled < bucket->keep_below);
    return (index & keep) | (bucket->alias & ~keep);
}
