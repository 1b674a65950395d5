/* Asks a cluster for its layout. This blocks, so it is for set-up and for when a node is down. */
#pragma once

#include "tls.h"
#include "topology.h"

/* Asks node `source`, and changes the topology only as far as its answer goes. */
bool cluster_discover(struct topology *topology, size_t source, const struct tls *tls, uint64_t timeout,
                      struct failure *failure);

/* A hash tag for each primary, packed into an integer. The caller frees the array. */
uint32_t *cluster_find_tags(const struct topology *topology, size_t *count);
