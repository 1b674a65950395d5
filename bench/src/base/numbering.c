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

static bool is_sampled(const struct census *census, uint64_t hash) { return hash <= UINT64_MAX >> census->halvings; }

static void halve(struct census *census) {
    struct numbering kept = {0};
    census->halvings++;
    for (size_t i = 0; i < census->sample.count; i++)
        if (is_sampled(census, census->sample.hashes[i])) numbering_add(&kept, census->sample.hashes[i]);
    numbering_free(&census->sample);
    census->sample = kept;
}

void census_add(struct census *census, uint64_t hash) {
    if (is_sampled(census, hash)) numbering_add(&census->sample, hash);
    if (census->sample.count == CENSUS_EXACT) halve(census);
}

void census_merge(struct census *sum, const struct census *part) {
    while (sum->halvings < part->halvings) halve(sum);
    for (size_t i = 0; i < part->sample.count; i++) census_add(sum, part->sample.hashes[i]);
}
