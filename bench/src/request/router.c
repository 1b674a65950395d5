#include "request/router.h"

/* One read in so many goes to each node in turn, so that a node which was slow once can become the nearest again. */
enum { PROBE_EVERY = 100 };

static bool is_down(const struct client *client, uint16_t node) {
    const struct pipeline *pipeline = node < client->pipeline_count ? client->pipelines[node] : NULL;
    return pipeline && pipeline->down_since && pipeline->connection.state != CONNECTION_CLOSED;
}

static uint16_t nearest(const struct topology *topology, const uint16_t *nodes, size_t count) {
    uint16_t best = nodes[0];
    for (size_t i = 1; i < count; i++)
        if (topology->nodes[nodes[i]].read_time < topology->nodes[best].read_time) best = nodes[i];
    return best;
}

static uint16_t choose_reader(struct router *router, const struct client *client, uint16_t primary) {
    const struct node *node = &router->topology->nodes[primary];
    int mode = router->topology->options->replica_reads;
    bool avoids = router_avoids_lost_nodes(router);
    uint16_t readers[NODE_REPLICAS + 1];
    size_t count = 0;
    for (unsigned i = 0; i < node->replica_count; i++)
        if (!avoids || !is_down(client, node->replicas[i])) readers[count++] = node->replicas[i];
    if (mode == REPLICAS_TOO || (mode == REPLICAS_NEAREST && !is_down(client, primary))) readers[count++] = primary;
    if (count == 0) return primary;
    uint64_t turn = router->reads_routed++;
    if (mode != REPLICAS_NEAREST) return readers[turn % count];
    return turn % PROBE_EVERY ? nearest(router->topology, readers, count) : readers[turn / PROBE_EVERY % count];
}

uint16_t router_choose(struct router *router, const struct client *client, const struct active_job *active,
                       const struct step *step) {
    const struct source *source = router->source;
    char *key = buffer_reserve(&router->key, step->route ? step->route->max_size : TAG_LETTERS), *end = key;
    if (step->route) {
        end = pattern_write(step->route, source->values, active->numbers, key);
    } else {
        /* Without a key a client keeps to one primary, as a SCAN cursor needs. */
        for (int i = 0; i < TAG_LETTERS; i++)
            *end++ = (char)(source->tags[client->number % source->tag_count] >> 8 * i);
    }
    return router_choose_for_key(router, client, step, (struct span){key, (size_t)(end - key)});
}

uint16_t router_choose_for_key(struct router *router, const struct client *client, const struct step *step,
                               struct span key) {
    uint16_t node = router->topology->owner[slot_of(key)];
    return router->topology->options->replica_reads && step->reads_only ? choose_reader(router, client, node) : node;
}

bool router_take_redirect(struct router *router, struct pipeline *pipeline) {
    struct connection *connection = &pipeline->connection;
    struct failure cause = {0};
    if (topology_take_redirect(router->topology, connection->scanner.reply.error, connection->node,
                               &pipeline->redirect.node, &pipeline->redirect.asking, &cause))
        return true;
    if (failure_is_set(&cause)) connection_fail_loop(connection, &cause);
    return false;
}
