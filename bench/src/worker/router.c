#include "worker/router.h"

#include <string.h>

static uint16_t choose_reader(struct router *router, uint16_t primary) {
    const struct node *node = &router->topology->nodes[primary];
    uint64_t choices = node->replica_count + (router->topology->options->replica_reads == REPLICAS_TOO);
    uint64_t choice = choices ? router->reads_routed++ % choices : 0;
    return choice < node->replica_count ? node->replicas[choice] : primary;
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
    uint16_t node = router->topology->owner[slot_of((struct span){key, (size_t)(end - key)})];
    return router->topology->options->replica_reads && step->reads_only ? choose_reader(router, node) : node;
}

/* "MOVED 3999 127.0.0.1:6381"; the host may be a name, an IPv6 address without brackets, or empty. */
bool router_take_redirect(struct router *router, struct pipeline *pipeline) {
    struct redirect *redirect = &pipeline->redirect;
    const char *text = pipeline->connection.scanner.reply.error;
    redirect->asking = strncmp(text, "ASK ", 4) == 0;
    if (!redirect->asking && strncmp(text, "MOVED ", 6) != 0) return false;
    const char *digits = strchr(text, ' ') + 1, *host = strchr(digits, ' '), *colon = host ? strrchr(host, ':') : NULL;
    uint64_t slot, port;
    if (!colon || !parse_digits((struct span){digits, (size_t)(host - digits)}, &slot) || slot >= SLOT_COUNT ||
        !parse_digits(span_of(colon + 1), &port))
        return false;
    struct failure cause;
    if (!topology_node(router->topology, (struct span){host + 1, (size_t)(colon - host - 1)}, port,
                       pipeline->connection.node, &redirect->node, &cause)) {
        failure_locate(&cause, "cannot follow its redirect");
        connection_fail_loop(&pipeline->connection, &cause);
        return false;
    }
    if (!redirect->asking) router->topology->owner[slot] = redirect->node;
    return true;
}
