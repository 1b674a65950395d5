/* Gives each distinct hash a number, counting from 0 in the order in which they come. Starts zeroed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct numbering {
    uint64_t *hashes; /* by number */
    uint32_t *slots;  /* a number plus one, or 0 where free */
    size_t count, size;
};

/* A hash that is new gets the number that `count` was. */
uint32_t numbering_add(struct numbering *numbering, uint64_t hash);
bool numbering_has(const struct numbering *numbering, uint64_t hash);
void numbering_free(struct numbering *numbering);

static inline bool numbering_add_new(struct numbering *numbering, uint64_t hash) {
    size_t before = numbering->count;
    return numbering_add(numbering, hash) == before;
}

/* Counts distinct hashes in bounded memory: exactly up to CARDINALITY_EXACT, and then from a sample, to about 1%. */
enum { CARDINALITY_EXACT = 1 << 17 };

struct cardinality {
    struct numbering sample;
    unsigned halvings; /* the sample has the hashes that begin with so many zero bits */
};

void cardinality_add(struct cardinality *cardinality, uint64_t hash);
void cardinality_merge(struct cardinality *sum, const struct cardinality *part);

static inline uint64_t cardinality_count(const struct cardinality *cardinality) {
    return cardinality->sample.count << cardinality->halvings;
}
