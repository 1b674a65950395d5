#include "cluster.h"

#include <hiredis/hiredis.h>
#include <poll.h>
#include <stdlib.h>

#include "clock.h"
#include "greeting.h"
#include "memory.h"

struct query {
    struct transport transport;
    uint64_t deadline;
    struct failure *failure;
};

/* Turns IO_RETRY into a wait. Returns false when the query has failed. */
static bool proceed(struct query *query, enum io io, short events) {
    if (io == IO_ERROR) transport_explain(&query->transport, false, query->failure);
    if (io != IO_RETRY) return io == IO_OK;
    struct pollfd socket = {.fd = query->transport.fd, .events = events};
    query->transport.drained = false;
    if (poll(&socket, 1, (int)(clock_between(clock_now(), query->deadline) / MILLISECOND)) > 0) return true;
    return FAIL(query->failure, "no answer in time; check the address, and whether the port speaks TLS");
}

static bool open_connection(struct query *query, struct node *node, const struct tls *tls) {
    struct transport *transport = &query->transport;
    bool connected = false;
    for (unsigned i = 0; i < node->address_count && !connected; i++) {
        transport_close(transport);
        connected = proceed(query, transport_connect(transport, &node->addresses[i]), POLLOUT) &&
                    proceed(query, IO_RETRY, POLLOUT) && proceed(query, transport_connected(transport), POLLOUT);
    }
    if (!connected || !tls->context) return connected;
    tls_begin(tls, transport, node->host);
    for (enum io io = IO_RETRY; io != IO_OK;)
        if (!proceed(query, io = tls_handshake(transport), POLLIN)) return false;
    return true;
}

static redisReply *next_reply(struct query *query, redisReader *reader) {
    for (size_t total = 0, got; total < 16U << 20; total += got) {
        void *reply;
        char bytes[16384];
        got = 0;
        if (redisReaderGetReply(reader, &reply) != REDIS_OK) break;
        if (reply) return reply;
        if (!proceed(query, transport_read(&query->transport, bytes, sizeof bytes, &got), POLLIN)) return NULL;
        if (redisReaderFeed(reader, bytes, got) != REDIS_OK) break;
    }
    failure_set(query->failure, "protocol error in the reply to CLUSTER SLOTS; if the port speaks TLS, add --tls");
    return NULL;
}

/* Sends all the commands and returns the last one's reply. */
static redisReply *exchange(struct query *query, const struct greeting *commands) {
    for (size_t done = 0, sent; done < commands->bytes.length; done += sent) {
        sent = 0;
        if (!proceed(
                query,
                transport_write(&query->transport, commands->bytes.bytes + done, commands->bytes.length - done, &sent),
                POLLOUT))
            return NULL;
    }
    redisReader *reader = redisReaderCreate();
    if (!reader) memory_exhausted();
    reader->maxelements = SLOT_COUNT;
    redisReply *reply = NULL;
    for (unsigned i = 0; i < commands->count && (i == 0 || reply); i++) {
        freeReplyObject(reply);
        reply = next_reply(query, reader);
        if (reply && reply->type == REDIS_REPLY_ERROR && greeting_is_refused(commands, i, reply->str, query->failure)) {
            freeReplyObject(reply);
            reply = NULL;
        }
    }
    redisReaderFree(reader);
    return reply;
}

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

bool cluster_discover(struct topology *topology, size_t source, const struct tls *tls, uint64_t timeout,
                      struct failure *failure) {
    struct query query = {.transport.fd = -1, .deadline = clock_now() + timeout, .failure = failure};
    struct greeting commands;
    greeting_init(&commands, GREETING_LOGIN, topology->options, NULL);
    greeting_add(&commands, "CLUSTER SLOTS", "CLUSTER SLOTS");
    redisReply *ranges = open_connection(&query, &topology->nodes[source], tls) ? exchange(&query, &commands) : NULL;
    bool fine = ranges && (ranges->elements > 0 || malformed(failure));
    for (size_t i = 0; fine && i < topology->count; i++) topology->nodes[i].serves = false;
    for (size_t i = 0; fine && i < ranges->elements; i++)
        fine = take_range(topology, source, ranges->element[i], failure);
    freeReplyObject(ranges);
    buffer_free(&commands.bytes);
    transport_free(&query.transport);
    return fine || FAIL_IN(failure, "%s", topology->nodes[source].name);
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
