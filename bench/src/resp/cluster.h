/* Asks a cluster for its layout, on a connection of its own, and corrects the topology as far as the answer goes. */
#pragma once

#include "resp/connection.h"

/* Must not move. */
struct discovery {
    struct connection connection;
    struct role role;
    struct session_setup login, query;
    struct redisReader *reader;
    size_t avoided, received;
    struct failure failure; /* of the last node that was asked */
};

/* `timeout` is for each node. */
void discovery_init(struct discovery *discovery, struct connections *set, uint64_t timeout);
void discovery_free(struct discovery *discovery);
/* Asks the serving nodes other than `avoided` in turn, until one answers. Does nothing while that is under way. */
void discovery_start(struct discovery *discovery, size_t avoided);

/* The same for set-up, on a loop of its own: this one waits. */
bool cluster_discover(struct topology *topology, const struct tls *tls, uint64_t timeout, struct failure *failure);

/* A hash tag for each primary, packed into an integer. The caller frees the array. */
uint32_t *cluster_find_tags(const struct topology *topology, size_t *count);
