/* Keeps a number for each of its players, and knows the lowest. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct tournament {
    size_t players;
    struct standing {
        uint64_t number;
        size_t player;
    } *tree; /* node n is the lower of 2n and 2n + 1, and the players come last; release it with free() */
};

/* Every number starts as the highest there is. */
static inline struct tournament tournament_new(size_t players) {
    struct tournament tournament = {players, memory_new(2 * players, sizeof *tournament.tree)};
    memset(tournament.tree, 0xff, 2 * players * sizeof *tournament.tree);
    return tournament;
}

static inline void tournament_set(struct tournament *tournament, size_t player, uint64_t number) {
    struct standing *tree = tournament->tree;
    size_t node = tournament->players + player;
    if (tree[node].number == number) return;
    tree[node] = (struct standing){number, player};
    while (node /= 2) tree[node] = tree[2 * node + (tree[2 * node + 1].number < tree[2 * node].number)];
}

static inline struct standing tournament_lowest(const struct tournament *tournament) { return tournament->tree[1]; }
