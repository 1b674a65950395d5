#include "resp/presence.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"

struct presence_connection {
    struct connection connection;      /* first, so that a pointer to it is one to this */
    struct presence_key *first, *last; /* that wait for a reply */
    struct buffer reply;               /* so far, if the first has a value */
};

static void on_failed(void *state, struct connection *connection, enum fault fault, const struct failure *cause) {
    (void)state, (void)fault;
    connection_fail_loop(connection, cause);
    connection_close(connection);
}

static bool take_reply(struct connection *connection, struct presence_key *key, struct failure *cause) {
    const struct reply *reply = &connection->scanner.reply;
    struct topology *topology = connection->set->topology;
    if (key->value.length) {
        const struct buffer *got = &((struct presence_connection *)connection)->reply;
        key->answered = reply->kind != REPLY_ERROR || text_starts_with(reply->error, "WRONGTYPE");
        key->exists = reply->kind != REPLY_NULL;
        key->same = got->length == key->value.length && memcmp(got->bytes, key->value.bytes, got->length) == 0;
    } else {
        key->answered = reply->kind == REPLY_NUMBER;
        key->exists = key->answered && reply->number > 0;
    }
    if (key->answered) return true;
    if (reply->kind != REPLY_ERROR) return FAIL(cause, "EXISTS was not answered with a number");
    failure_set(cause, "%s was refused: %s", key->value.length ? "GET" : "EXISTS", reply->error);
    return topology->options->cluster &&
           topology_take_redirect(topology, reply->error, connection->node, &key->node, &key->asking, cause);
}

static bool next_reply(struct presence_connection *own, const char **at, const char *end) {
    const char *from = *at;
    bool whole = connection_next_reply(&own->connection, at, end);
    if (own->first && own->first->value.length) buffer_append(&own->reply, from, (size_t)((whole ? *at : end) - from));
    return whole;
}

static void on_received(void *state, struct connection *connection, const char *at, const char *end) {
    struct presence *presence = state;
    struct presence_connection *own = (struct presence_connection *)connection;
    struct failure cause;
    presence->deadline = presence->loop.now + presence->role.open_timeout;
    for (; connection->state == CONNECTION_READY && next_reply(own, &at, end); own->reply.length = 0) {
        struct presence_key *key = own->first;
        if (!key) {
            connection_reject_reply(connection);
        } else if (key->asking) {
            key->asking = false; /* that was the reply to ASKING */
        } else {
            own->first = key->next;
            presence->awaited--;
            if (!take_reply(connection, key, &cause)) on_failed(state, connection, FAULT_LOST, &cause);
        }
    }
}

static void on_proceed(void *state, struct connection *connection) {
    (void)state;
    connection_write(connection);
}

static void on_swept(void *state, struct connection *connection) {
    const struct presence *presence = state;
    static const struct failure late = {"no answer in time"};
    if (presence->loop.now >= presence->deadline && ((struct presence_connection *)connection)->first)
        on_failed(state, connection, FAULT_TIMEOUT, &late);
}

void presence_init(struct presence *presence, struct topology *topology, const struct tls *tls, uint64_t timeout) {
    *presence = (struct presence){.role = {presence, timeout, NULL, on_received, on_proceed, on_swept, on_failed}};
    if (!loop_init(&presence->loop)) failure_set(&presence->loop.failure, "%s; raise `ulimit -n`", strerror(errno));
    connections_init(&presence->connections, &presence->loop, topology, tls);
    session_setup_init(&presence->setup, SETUP_AGAIN, topology->options, NULL);
}

void presence_free(struct presence *presence) {
    connections_free(&presence->connections);
    for (size_t i = 0; i < presence->node_count; i++) {
        if (presence->by_node[i]) buffer_free(&presence->by_node[i]->reply);
        free(presence->by_node[i]);
    }
    free((void *)presence->by_node);
    buffer_free(&presence->setup.bytes);
    loop_free(&presence->loop);
}

static void queue_key(struct presence *presence, struct presence_key *key) {
    while (presence->node_count <= key->node)
        presence->by_node =
            memory_extend(presence->by_node, presence->node_count++, sizeof(struct presence_connection *));
    struct presence_connection *own = presence->by_node[key->node];
    if (!own) {
        own = presence->by_node[key->node] = memory_new(1, sizeof *own);
        connections_add(&presence->connections, &own->connection, &presence->role, key->node);
        connection_open(&own->connection, &presence->setup);
    }
    struct buffer *out = &own->connection.out;
    buffer_printf(out, "%s*2\r\n%s\r\n$%zu\r\n", key->asking ? "*1\r\n$6\r\nASKING\r\n" : "",
                  key->value.length ? "$3\r\nGET" : "$6\r\nEXISTS", key->name.length);
    buffer_append(out, key->name.bytes, key->name.length);
    buffer_append(out, "\r\n", 2);
    key->next = NULL;
    *(own->first ? &own->last->next : &own->first) = key;
    own->last = key;
    presence->awaited++;
}

static void await_replies(struct presence *presence) {
    struct connections *set = &presence->connections;
    for (struct connection *connection = set->first; connection; connection = connection->next)
        if (connection->state == CONNECTION_READY) connection_write(connection);
    presence->deadline = clock_now() + presence->role.open_timeout;
    while (presence->awaited && !failure_is_set(&presence->loop.failure)) connections_poll(set, presence->deadline);
}

bool presence_ask(struct presence *presence, struct presence_key *keys, size_t count, struct failure *failure) {
    const struct topology *topology = presence->connections.topology;
    for (struct presence_key *key = keys; key < keys + count; key++) {
        key->answered = key->asking = false;
        key->node = topology->owner[slot_of(span_of_buffer(&key->name))];
    }
    for (int round = 0; !failure_is_set(&presence->loop.failure); round++) {
        for (struct presence_key *key = keys; key < keys + count; key++)
            if (!key->answered) queue_key(presence, key);
        if (!presence->awaited) return true;
        if (round > LIMIT_REDIRECTS) return FAIL(failure, "the nodes disagree on who has a slot");
        await_replies(presence);
    }
    return FAIL(failure, "%s", presence->loop.failure.text);
}
