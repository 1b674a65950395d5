#include "resp/discovery.h"

#include <errno.h>
#include <hiredis/hiredis.h>
#include <string.h>

#include "base/memory.h"

enum { LONGEST_ANSWER = 16 << 20 };

static bool take_answer(struct discovery *discovery, const redisReply *answer, struct failure *failure) {
    if (answer->type == REDIS_REPLY_ERROR && session_setup_is_refused(&discovery->query, 0, answer->str, failure))
        return false;
    return discovery->inquiry->take(discovery->connection.set->topology, discovery->connection.node, answer, failure);
}

static void queue_query(struct discovery *discovery) {
    discovery->received = 0;
    discovery->rests = false;
    buffer_append(&discovery->connection.out, discovery->query.bytes.bytes, discovery->query.bytes.length);
}

static void ask_from(struct discovery *discovery, size_t node) {
    struct connection *connection = &discovery->connection;
    const struct topology *topology = connection->set->topology;
    while (node < topology->count && (node == discovery->avoided || !discovery->inquiry->knows(&topology->nodes[node])))
        node++;
    if (node == topology->count) {
        if (discovery->inquiry->interval) connection_wait(connection, clock_now() + discovery->inquiry->interval);
        return;
    }
    redisReaderFree(discovery->reader);
    if (!(discovery->reader = redisReaderCreate())) memory_exhausted();
    discovery->reader->maxelements = SLOT_COUNT;
    transport_free(&connection->transport); /* a TLS session is of no use with another node */
    connection->node = (uint16_t)node;
    connection_open(connection, &discovery->login);
    queue_query(discovery);
}

static void on_failed(void *state, struct connection *connection, enum fault fault, const struct failure *cause) {
    struct discovery *discovery = state;
    (void)fault;
    discovery->failure = *cause;
    connection_close(connection);
    ask_from(discovery, connection->node + 1U);
}

static void on_answered(struct discovery *discovery) {
    discovery->answers++;
    discovery->rests = discovery->inquiry->interval != 0;
    if (discovery->rests) connection_set_deadline(&discovery->connection, clock_now() + discovery->inquiry->interval);
    else connection_close(&discovery->connection);
    if (discovery->answered) discovery->answered(discovery->holder);
}

static void on_received(void *state, struct connection *connection, const char *at, const char *end) {
    struct discovery *discovery = state;
    struct failure cause;
    void *reply = NULL;
    discovery->received += (size_t)(end - at);
    if (discovery->received > LONGEST_ANSWER ||
        redisReaderFeed(discovery->reader, at, (size_t)(end - at)) != REDIS_OK ||
        redisReaderGetReply(discovery->reader, &reply) != REDIS_OK) {
        failure_set(&cause, "protocol error in the reply to %s; if the port speaks TLS, add --tls",
                    discovery->query.names[0]);
        on_failed(state, connection, FAULT_PROTOCOL, &cause);
    } else if (reply) {
        if (take_answer(discovery, reply, &cause)) on_answered(discovery);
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
    struct discovery *discovery = state;
    uint64_t now = connection->set->loop->now;
    if (now < connection->deadline) {
        connection_set_deadline(connection, connection->deadline);
    } else if (connection->state == CONNECTION_WAITING) {
        connection_close(connection);
        ask_from(discovery, 0);
    } else if (discovery->rests) {
        queue_query(discovery);
        connection_write(connection);
        connection_set_deadline(connection, now + discovery->role.open_timeout);
    } else {
        on_failed(state, connection, FAULT_TIMEOUT, &late);
    }
}

void discovery_init(struct discovery *discovery, const struct inquiry *inquiry, struct connections *set,
                    uint64_t timeout) {
    *discovery = (struct discovery){.role = {discovery, timeout, NULL, on_received, on_proceed, on_swept, on_failed}};
    discovery->inquiry = inquiry;
    inquiry->compose(set->topology->options, &discovery->login, &discovery->query);
    failure_set(&discovery->failure, "no node is left to ask");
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

bool discovery_wait(const struct inquiry *inquiry, struct topology *topology, const struct tls *tls, uint64_t timeout,
                    struct failure *failure) {
    struct loop loop = {0};
    struct connections set;
    struct discovery discovery;
    connections_init(&set, &loop, topology, tls);
    discovery_init(&discovery, inquiry, &set, timeout);
    if (loop_init(&loop)) discovery_start(&discovery, SIZE_MAX);
    else failure_set(&discovery.failure, "%s; raise `ulimit -n`", strerror(errno));
    while (discovery.connection.state > CONNECTION_WAITING && !discovery.answers) connections_poll(&set, NEVER);
    connections_free(&set);
    discovery_free(&discovery);
    loop_free(&loop);
    return discovery.answers ||
           FAIL(failure, "%s: %s", topology->nodes[discovery.connection.node].name, discovery.failure.text);
}
