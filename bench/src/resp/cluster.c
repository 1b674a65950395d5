#include "resp/cluster.h"

#include <stdlib.h>

#include "base/memory.h"
#include "resp/wire.h"

static bool is_slot(const redisReply *reply) {
    return reply->type == REDIS_REPLY_INTEGER && reply->integer >= 0 && reply->integer < SLOT_COUNT;
}

static bool malformed(struct failure *failure) {
    return FAIL(failure, "CLUSTER SLOTS gave no usable slots; create the cluster first, or drop --cluster");
}

static bool take_node(struct topology *topology, size_t source, const redisReply *entry, uint16_t *index,
                      struct failure *failure) {
    if (entry->elements < 2 || entry->element[1]->type != REDIS_REPLY_INTEGER) return malformed(failure);
    struct span name = wire_text(entry->element[0]);
    return topology_node(topology, name, (uint64_t)entry->element[1]->integer, source, index, failure);
}

static bool take_range(struct topology *topology, size_t source, const redisReply *range, struct failure *failure) {
    if (range->elements < 3 || !is_slot(range->element[0]) || !is_slot(range->element[1])) return malformed(failure);
    uint16_t primary, replica;
    if (!take_node(topology, source, range->element[2], &primary, failure)) return false;
    for (long long slot = range->element[0]->integer; slot <= range->element[1]->integer; slot++)
        topology->owner[slot] = primary;
    topology->nodes[primary].serves = true;
    topology->nodes[primary].replica_count = 0;
    for (size_t i = 3; topology->options->replica_reads && i < range->elements && i < 3 + NODE_REPLICAS; i++) {
        if (!take_node(topology, source, range->element[i], &replica, failure)) return false;
        struct node *owner = &topology->nodes[primary];
        owner->replicas[owner->replica_count++] = replica;
        topology->nodes[replica].serves = true;
    }
    return true;
}

static bool take_layout(struct topology *topology, size_t source, const redisReply *ranges, struct failure *failure) {
    if (ranges->elements == 0) return malformed(failure);
    for (size_t i = 0; i < topology->count; i++) topology->nodes[i].serves = false;
    for (size_t i = 0; i < ranges->elements; i++)
        if (!take_range(topology, source, ranges->element[i], failure)) return false;
    return true;
}

static void compose(const struct options *options, struct session_setup *login, struct session_setup *query) {
    session_setup_init(login, SETUP_LOGIN, options, NULL);
    session_setup_add(query, "CLUSTER SLOTS", "CLUSTER SLOTS");
}

static bool serves(const struct node *node) { return node->serves; }

const struct inquiry cluster_inquiry = {.compose = compose, .knows = serves, .take = take_layout};

uint32_t *cluster_find_tags(const struct topology *topology, size_t *count) {
    enum { FIRST = '0', LETTERS = 'z' - FIRST + 1 }; /* their triples reach every slot */
    uint32_t *tags = memory_new(topology->count, sizeof *tags);
    bool *found = memory_new(topology->count, sizeof *found);
    *count = 0;
    for (uint32_t n = 0; n < LETTERS * LETTERS * LETTERS && *count < topology->count; n++) {
        const char tag[TAG_LETTERS] = {(char)(FIRST + n / LETTERS / LETTERS), (char)(FIRST + n / LETTERS % LETTERS),
                                       (char)(FIRST + n % LETTERS)};
        uint16_t owner = topology->owner[slot_of((struct span){tag, sizeof tag})];
        if (!found[owner]) tags[(*count)++] = (uint32_t)tag[0] | (uint32_t)tag[1] << 8 | (uint32_t)tag[2] << 16;
        found[owner] = true;
    }
    free(found);
    return tags;
}
