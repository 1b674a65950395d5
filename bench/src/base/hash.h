/* A fast 64-bit hash. Among the millions of keys of a capture, it can stand for the bytes themselves. */
#pragma once

#include <string.h>

#include "base/buffer.h"
#include "base/random.h"

static inline uint64_t hash_number(uint64_t seed, uint64_t number) {
    return random_next(&(struct random){seed ^ number});
}

/* `seed` is any number, or the hash of what comes before. */
static inline uint64_t hash_span(uint64_t seed, struct span span) {
    uint64_t hash = hash_number(seed * 0x9e3779b97f4a7c15ULL, span.length), word;
    for (; span.length >= sizeof word; span.bytes += sizeof word, span.length -= sizeof word) {
        memcpy(&word, span.bytes, sizeof word);
        hash = hash_number(hash, word);
    }
    for (word = 0; span.length > 0;) word = word << 8 | (unsigned char)span.bytes[--span.length];
    return hash_number(hash, word);
}
