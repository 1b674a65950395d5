/* Chooses each request's node in a cluster, and learns from redirects. */
#pragma once

#include "request/client.h"

/* Its holder fills in the first two fields, and frees `key`. */
struct router {
    struct topology *topology;
    const struct source *source;
    struct buffer key; /* scratch */
    uint64_t reads_routed;
};

uint16_t router_choose(struct router *router, const struct client *client, const struct active_job *active,
                       const struct step *step);
uint16_t router_choose_for_key(struct router *router, const struct client *client, const struct step *step,
                               struct span key);

static inline bool router_avoids_lost_nodes(const struct router *router) {
    return router->topology->options->replica_reads >= REPLICAS_PREFERRED;
}

static inline void router_note_read(struct router *router, uint16_t node, uint64_t took) {
    uint64_t *average = &router->topology->nodes[node].read_time;
    *average = *average ? (7 * *average + took) / 8 : took;
}

/* Whether the error just scanned is a MOVED or ASK; if so, it becomes the pipeline's redirect. */
bool router_take_redirect(struct router *router, struct pipeline *pipeline);
