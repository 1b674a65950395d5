#include "resp/cluster.h"

#include <errno.h>
#include <hiredis/hiredis.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { LONGEST_LAYOUT = 16 << 20 };

static bool is_slot(const redisReply *reply) {
    return reply->type == REDIS_REPLY_INTEGER && reply->integer >= 0 && reply->integer < SLOT_COUNT;
}

static bool malformed(struct failure *failure) {
    return FAIL(failure, "CLUSTER SLOTS gave no usable slots; create the cluster first, or drop --cluster");
}

static bool take_node(struct topology *topology, size_t source, const redisReply *entry, uint16_t *index,
                      struct failure *failure) {
    if (entry->elements < 2 || entry->element[1]->type != REDIS_REPLY_INTEGER) return malformed(failure);
    const redisReply *host = entry->element[0];
    struct span name = host->type == REDIS_REPLY_STRING ? (struct span){host->str, host->len} : span_of("");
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

static bool take_layout(struct discovery *discovery, const redisReply *ranges, struct failure *failure) {
    struct topology *topology = discovery->connection.set->topology;
    if (ranges->type == REDIS_REPLY_ERROR && session_setup_is_refused(&discovery->query, 0, ranges->str, failure))
        return false;
    if (ranges->elements == 0) return malformed(failure);
    for (size_t i = 0; i < topology->count; i++) topology->nodes[i].serves = false;
    for (size_t i = 0; i < ranges->elements; i++)
        if (!take_range(topology, discovery->connection.node, ranges->element[i], failure)) return false;
    return true;
}

static void ask_from(struct discovery *discovery, size_t node) {
    struct connection *connection = &discovery->connection;
    const struct topology *topology = connection->set->topology;
    while (node < topology->count && (node == discovery->avoided || !topology->nodes[node].serves)) node++;
    if (node == topology->count) return;
    redisReaderFree(discovery->reader);
    if (!(discovery->reader = redisReaderCreate())) memory_exhausted();
    discovery->reader->maxelements = SLOT_COUNT;
    discovery->received = 0;
    transport_free(&connection->transport); /* a TLS session is of no use with another node */
    connection->node = (uint16_t)node;
    connection_open(connection, &discovery->login);
    buffer_append(&connection->out, discovery->query.bytes.bytes, discovery->query.bytes.length);
}

static void on_failed(void *state, struct connection *connection, enum fault fault, const struct failure *cause) {
    struct discovery *discovery = state;
    (void)fault;
    discovery->failure = *cause;
    connection_close(connection);
    ask_from(discovery, connection->node + 1U);
}

static void on_received(void *state, struct connection *connection, const char *at, const char *end) {
    struct discovery *discovery = state;
    struct failure cause;
    void *reply = NULL;
    discovery->received += (size_t)(end - at);
    if (discovery->received > LONGEST_LAYOUT ||
        redisReaderFeed(discovery->reader, at, (size_t)(end - at)) != REDIS_OK ||
        redisReaderGetReply(discovery->reader, &reply) != REDIS_OK) {
        failure_set(&cause, "protocol error in the reply to CLUSTER SLOTS; if the port speaks TLS, add --tls");
        on_failed(state, connection, FAULT_PROTOCOL, &cause);
    } else if (reply) {
        if (take_layout(discovery, reply, &cause)) connection_close(connection);
        else on_failed(state, connection, FAULT_PROTOCOL, &cause);
        freeReplyObject(reply);
    }
}

static void on_proceed(void *state, struct connection *connection) {
    (void)state;
    connection_write(connection);
}

static void on_swept(void *state, struct connection *connection) {
    static const struct failure late = {"no answer in time; check the address, and whether the port speaks TLS"};
    if (connection->set->loop->now < connection->deadline) connection_set_deadline(connection, connection->deadline);
    else on_failed(state, connection, FAULT_TIMEOUT, &late);
}

void discovery_init(struct discovery *discovery, struct connections *set, uint64_t timeout) {
    *discovery = (struct discovery){.role = {discovery, timeout, NULL, on_received, on_proceed, on_swept, on_failed}};
    session_setup_init(&discovery->login, SETUP_LOGIN, set->topology->options, NULL);
    session_setup_add(&discovery->query, "CLUSTER SLOTS", "CLUSTER SLOTS");
    connections_add(set, &discovery->connection, &discovery->role, 0);
}

void discovery_free(struct discovery *discovery) {
    redisReaderFree(discovery->reader);
    buffer_free(&discovery->login.bytes);
    buffer_free(&discovery->query.bytes);
}

void discovery_start(struct discovery *discovery, size_t avoided) {
    if (discovery->connection.state != CONNECTION_CLOSED) return;
    discovery->avoided = avoided;
    ask_from(discovery, 0);
}

bool cluster_discover(struct topology *topology, const struct tls *tls, uint64_t timeout, struct failure *failure) {
    struct loop loop;
    struct connections set;
    struct discovery discovery;
    connections_init(&set, &loop, topology, tls);
    discovery_init(&discovery, &set, timeout);
    if (loop_init(&loop)) discovery_start(&discovery, SIZE_MAX);
    else failure_set(&discovery.failure, "%s; raise `ulimit -n`", strerror(errno));
    while (discovery.connection.state != CONNECTION_CLOSED && !failure_is_set(&discovery.failure)) {
        struct epoll_event events[EVENT_BATCH];
        for (int i = loop_wait(&loop, set.next_sweep, events); i-- > 0;)
            if (events[i].data.ptr) connection_handle(events[i].data.ptr, events[i].events);
        loop.now = clock_now();
        connections_sweep(&set);
    }
    connections_free(&set);
    discovery_free(&discovery);
    loop_free(&loop);
    return !failure_is_set(&discovery.failure) ||
           FAIL(failure, "%s: %s", topology->nodes[0].name, discovery.failure.text);
}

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
