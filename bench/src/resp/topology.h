/* The servers of a run, and which of them owns each slot. A lone server is one node that owns everything.
 * Each thread has its own copy, which it corrects as redirects arrive. */
#pragma once

#include "net/resolver.h"
#include "options/options.h"

enum { SLOT_COUNT = 16384, NODE_NAME_SIZE = 272, NODE_REPLICAS = 8 };

struct node {
    char name[NODE_NAME_SIZE];
    struct endpoint endpoint;
    struct resolution *resolution; /* while its name is being looked up */
    unsigned good_address;
    bool serves; /* gets requests, as far as is known */
    bool is_sentinel;
    uint16_t replicas[NODE_REPLICAS];
    unsigned replica_count;
    uint64_t read_time; /* a moving average; 0 before the first read */
};

struct topology {
    const struct options *options;
    struct node *nodes; /* moves when one is added; indexes stay */
    size_t count;
    bool in_worker; /* nothing may wait, so a new name is looked up when a connection needs it */
    uint64_t primary_moves;
    uint16_t owner[SLOT_COUNT];
};

/* With the node that the options name; under --sentinel, with an empty node 0 and the Sentinels.
 * After a failure too, call topology_free(). */
bool topology_init(struct topology *topology, const struct options *options, struct failure *failure);
/* For a worker. */
void topology_copy(struct topology *copy, const struct topology *topology);
void topology_free(struct topology *topology);

/* Finds a node, or adds it. An empty host means that of node `neighbour`. */
bool topology_node(struct topology *topology, struct span host, uint64_t port, size_t neighbour, uint16_t *index,
                   struct failure *failure);
/* Outside a cluster: makes node 0 that server, and counts a move unless it already was. */
bool topology_move_primary(struct topology *topology, struct span host, uint64_t port, struct failure *failure);
/* Whether an error from node `source` is a MOVED or ASK to follow, and if so, where to. `failure` is set only for one
 * whose address is unusable. */
bool topology_take_redirect(struct topology *topology, const char *error, size_t source, uint16_t *node, bool *asking,
                            struct failure *failure);

uint16_t slot_of(struct span key);
