/* The servers of a run, and which of them owns each slot. A lone server is one node that owns everything.
 * Each thread has its own copy, which it corrects as redirects arrive. */
#pragma once

#include "net/socket.h"
#include "options/options.h"

enum { SLOT_COUNT = 16384, HOST_SIZE = 256, NODE_NAME_SIZE = 272, NODE_ADDRESSES = 4, NODE_REPLICAS = 8 };

struct node {
    char host[HOST_SIZE], name[NODE_NAME_SIZE];
    struct address addresses[NODE_ADDRESSES];
    unsigned address_count, good_address;
    bool serves; /* gets requests, as far as is known */
    uint16_t replicas[NODE_REPLICAS];
    unsigned replica_count;
};

struct topology {
    const struct options *options;
    struct node *nodes; /* moves when one is added; indexes stay */
    size_t count;
    uint16_t owner[SLOT_COUNT];
};

/* With the node that the options name. After a failure too, call topology_free(). */
bool topology_init(struct topology *topology, const struct options *options, struct failure *failure);
void topology_copy(struct topology *copy, const struct topology *topology);
void topology_free(struct topology *topology);

/* Finds a node, or resolves and adds it. An empty host means that of node `neighbour`. */
bool topology_node(struct topology *topology, struct span host, uint64_t port, size_t neighbour, uint16_t *index,
                   struct failure *failure);

uint16_t slot_of(struct span key);
