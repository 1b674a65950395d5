/* A cluster's layout: how to ask for it, and what follows from it. */
#pragma once

#include "resp/discovery.h"

extern const struct inquiry cluster_inquiry;

/* A hash tag for each primary, packed into an integer. The caller frees the array. */
uint32_t *cluster_find_tags(const struct topology *topology, size_t *count);
