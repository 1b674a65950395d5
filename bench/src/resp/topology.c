#include "resp/topology.h"

#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "base/memory.h"

static void add_node(struct topology *topology, const struct node *node) {
    topology->nodes = memory_extend(topology->nodes, topology->count, sizeof *node);
    topology->nodes[topology->count++] = *node;
}

static bool name_node(struct node *node, const struct options *options, struct span host, uint64_t port,
                      struct failure *failure) {
    if (host.length > 2 && host.bytes[0] == '[') host = (struct span){host.bytes + 1, host.length - 2};
    if (host.length == 0 || host.length >= HOST_SIZE || port == 0 || port > 65535)
        return FAIL(failure, "'%.60s' is no usable address", host.bytes);
    int family = options->ipv4 ? AF_INET : options->ipv6 ? AF_INET6 : AF_UNSPEC;
    *node = (struct node){.endpoint = {.port = (uint16_t)port, .family = family}};
    memcpy(node->endpoint.host, host.bytes, host.length);
    bool ipv6 = strchr(node->endpoint.host, ':');
    snprintf(node->name, sizeof node->name, "%s%s%s:%u", ipv6 ? "[" : "", node->endpoint.host, ipv6 ? "]" : "",
             (unsigned)port);
    return true;
}

static bool resolve_node(const struct topology *topology, struct node *node, struct failure *failure) {
    if (topology->in_worker && !host_is_numeric(node->endpoint.host)) return true;
    return resolver_wait(&node->endpoint, failure) || FAIL_IN(failure, "%s", node->name);
}

bool topology_node(struct topology *topology, struct span host, uint64_t port, size_t neighbour, uint16_t *index,
                   struct failure *failure) {
    if (host.length == 0 && neighbour < topology->count) host = span_of(topology->nodes[neighbour].endpoint.host);
    struct node node;
    if (!name_node(&node, topology->options, host, port, failure)) return false;
    for (*index = 0; *index < topology->count; ++*index)
        if (strcmp(topology->nodes[*index].name, node.name) == 0) return true;
    if (topology->count == LIMIT_NODES) return FAIL(failure, "more than %d nodes", LIMIT_NODES);
    if (!resolve_node(topology, &node, failure)) return false;
    add_node(topology, &node);
    return true;
}

bool topology_move_primary(struct topology *topology, struct span host, uint64_t port, struct failure *failure) {
    struct node node;
    if (!name_node(&node, topology->options, host, port, failure)) return false;
    if (strcmp(topology->nodes[0].name, node.name) == 0) return true;
    if (!resolve_node(topology, &node, failure)) return false;
    resolver_abandon(topology->nodes[0].resolution);
    node.serves = true;
    topology->nodes[0] = node;
    topology->primary_moves++;
    return true;
}

/* "MOVED 3999 127.0.0.1:6381"; the host may be a name, an IPv6 address without brackets, or empty. */
bool topology_take_redirect(struct topology *topology, const char *error, size_t source, uint16_t *node, bool *asking,
                            struct failure *failure) {
    *asking = text_starts_with(error, "ASK ");
    if (!*asking && !text_starts_with(error, "MOVED ")) return false;
    const char *digits = strchr(error, ' ') + 1, *host = strchr(digits, ' '), *colon = host ? strrchr(host, ':') : NULL;
    uint64_t slot, port;
    if (!colon || !parse_digits((struct span){digits, (size_t)(host - digits)}, &slot) || slot >= SLOT_COUNT ||
        !parse_digits(span_of(colon + 1), &port))
        return false;
    if (!topology_node(topology, (struct span){host + 1, (size_t)(colon - host - 1)}, port, source, node, failure))
        return FAIL_IN(failure, "cannot follow its redirect");
    if (!*asking) topology->owner[slot] = *node;
    return true;
}

static bool add_unix_node(struct topology *topology, const char *path, struct failure *failure) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return FAIL(failure, "-s: a socket's path must be under %zu bytes", sizeof address.sun_path);
    memcpy(address.sun_path, path, strlen(path) + 1);
    struct node node = {.endpoint = {.host = "localhost", .address_count = 1, .addresses[0].length = sizeof address}};
    memcpy(&node.endpoint.addresses[0].storage, &address, sizeof address);
    snprintf(node.name, sizeof node.name, "%s", path);
    add_node(topology, &node);
    return true;
}

static bool add_sentinels(struct topology *topology, const struct sentinel_options *sentinel, struct failure *failure) {
    add_node(topology, &(struct node){0});
    for (size_t i = 0; i < sentinel->count; i++) {
        uint16_t index;
        if (!topology_node(topology, span_of(sentinel->addresses[i].host), sentinel->addresses[i].port, 0, &index,
                           failure))
            return FAIL_IN(failure, "--sentinel");
        topology->nodes[index].is_sentinel = true;
    }
    return true;
}

bool topology_init(struct topology *topology, const struct options *options, struct failure *failure) {
    *topology = (struct topology){.options = options};
    if (options->sentinel.count) return add_sentinels(topology, &options->sentinel, failure);
    uint16_t index;
    if (options->socket ? !add_unix_node(topology, options->socket, failure)
                        : !topology_node(topology, span_of(options->host), options->port, 0, &index, failure))
        return false;
    topology->nodes[0].serves = true;
    return true;
}

void topology_copy(struct topology *copy, const struct topology *topology) {
    *copy = *topology;
    copy->nodes = NULL;
    copy->count = 0;
    copy->in_worker = true;
    for (size_t i = 0; i < topology->count; i++) {
        add_node(copy, &topology->nodes[i]);
        copy->nodes[i].resolution = NULL;
    }
}

void topology_free(struct topology *topology) {
    for (size_t i = 0; i < topology->count; i++) resolver_abandon(topology->nodes[i].resolution);
    free(topology->nodes);
}

/* CRC-16/XMODEM, a byte at a time without a table. */
static uint16_t crc16(struct span text) {
    unsigned crc = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned x = (crc >> 8 ^ (unsigned char)text.bytes[i]) & 0xff;
        x ^= x >> 4;
        crc = (crc << 8 ^ x << 12 ^ x << 5 ^ x) & 0xffff;
    }
    return (uint16_t)crc;
}

uint16_t slot_of(struct span key) {
    const char *open = memchr(key.bytes, '{', key.length);
    const char *close = open ? memchr(open, '}', key.length - (size_t)(open - key.bytes)) : NULL;
    if (close && close > open + 1) key = (struct span){open + 1, (size_t)(close - open - 1)};
    return crc16(key) % SLOT_COUNT;
}
