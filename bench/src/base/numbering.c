#include "base/numbering.h"

#include <stdlib.h>

#include "base/memory.h"

static uint32_t *find_slot(const struct numbering *numbering, uint64_t hash) {
    size_t mask = numbering->size - 1, at = hash & mask;
    while (numbering->slots[at] && numbering->hashes[numbering->slots[at] - 1] != hash) at = (at + 1) & mask;
    return &numbering->slots[at];
}

static void grow(struct numbering *numbering) {
    numbering->size = numbering->size ? 2 * numbering->size : 16;
    free(numbering->slots);
    numbering->slots = memory_new(numbering->size, sizeof *numbering->slots);
    numbering->hashes = memory_resize(numbering->hashes, numbering->size / 2 * sizeof *numbering->hashes);
    for (size_t i = 0; i < numbering->count; i++) *find_slot(numbering, numbering->hashes[i]) = (uint32_t)i + 1;
}

uint32_t numbering_add(struct numbering *numbering, uint64_t hash) {
    if (numbering->count == numbering->size / 2) grow(numbering);
    uint32_t *slot = find_slot(numbering, hash);
    if (!*slot) {
        numbering->hashes[numbering->count++] = hash;
        *slot = (uint32_t)numbering->count;
    }
    return *slot - 1;
}

bool numbering_has(const struct numbering *numbering, uint64_t hash) {
    return numbering->count && *find_slot(numbering, hash);
}

void numbering_free(struct numbering *numbering) {
    free(numbering->hashes);
    free(numbering->slots);
    *numbering = (struct numbering){0};
}

static bool is_sampled(const struct cardinality *cardinality, uint64_t hash) {
    return hash <= UINT64_MAX >> cardinality->halvings;
}

static void halve(struct cardinality *cardinality) {
    struct numbering kept = {0};
    cardinality->halvings++;
    for (size_t i = 0; i < cardinality->sample.count; i++)
        if (is_sampled(cardinality, cardinality->sample.hashes[i])) numbering_add(&kept, cardinality->sample.hashes[i]);
    numbering_free(&cardinality->sample);
    cardinality->sample = kept;
}

void cardinality_add(struct cardinality *cardinality, uint64_t hash) {
    if (is_sampled(cardinality, hash)) numbering_add(&cardinality->sample, hash);
    if (cardinality->sample.count == CARDINALITY_EXACT) halve(cardinality);
}

void cardinality_merge(struct cardinality *sum, const struct cardinality *part) {
    while (sum->halvings < part->halvings) halve(sum);
    for (size_t i = 0; i < part->sample.count; i++) cardinality_add(sum, part->sample.hashes[i]);
}
