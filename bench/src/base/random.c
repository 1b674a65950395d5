#include "base/random.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

struct random random_stream(uint64_t seed, uint64_t stream) {
    struct random mixer = {seed};
    mixer.state = random_next(&mixer) ^ stream;
    return (struct random){random_next(&mixer)};
}

double random_normal(struct random *random) {
    double radius = sqrt(-2 * log(random_unit(random)));
    return radius * cos(2 * M_PI * random_unit(random));
}

void weighted_choice_init(struct weighted_choice *choice, const double *weights, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++) total += weights[i];
    *choice = (struct weighted_choice){count, memory_new(count, sizeof *choice->buckets)};

    /* `order` holds two stacks: the buckets below their fair share grow up, the others grow down. */
    double *share = memory_new(count, sizeof *share);
    size_t *order = memory_new(count, sizeof *order);
    size_t poor = 0, rich = count;
    for (size_t i = 0; i < count; i++) {
        share[i] = weights[i] / total * (double)count;
        order[share[i] < 1 ? poor++ : --rich] = i;
        choice->buckets[i] = (struct alias_bucket){UINT64_MAX, i};
    }
    while (poor > 0 && rich < count) {
        size_t taker = order[--poor], giver = order[rich];
        choice->buckets[taker] = (struct alias_bucket){(uint64_t)(fmax(share[taker], 0) * 0x1p64), giver};
        share[giver] -= 1 - share[taker];
        if (share[giver] < 1) order[poor++] = order[rich++];
    }
    free(share);
    free(order);
}

void weighted_choice_free(struct weighted_choice *choice) { free(choice->buckets); }
