#include "resp/key_check.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"

struct check_connection {
    struct connection connection;     /* first, so that a pointer to it is one to this */
    struct checked_key *first, *last; /* that wait for a reply */
    struct buffer reply;              /* so far, if the first has a value */
};

static void on_failed(void *state, struct connection *connection, enum fault fault, const struct failure *cause) {
    (void)state, (void)fault;
    connection_fail_loop(connection, cause);
    connection_close(connection);
}

static bool take_reply(struct connection *connection, struct checked_key *key, struct failure *cause) {
    const struct reply *reply = &connection->scanner.reply;
    struct topology *topology = connection->set->topology;
    if (key->value.length) {
        const struct buffer *got = &((struct check_connection *)connection)->reply;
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

static bool next_reply(struct check_connection *own, const char **at, const char *end) {
    const char *from = *at;
    bool whole = connection_next_reply(&own->connection, at, end);
    if (own->first && own->first->value.length) buffer_append(&own->reply, from, (size_t)((whole ? *at : end) - from));
    return whole;
}

static void on_received(void *state, struct connection *connection, const char *at, const char *end) {
    struct key_check *check = state;
    struct check_connection *own = (struct check_connection *)connection;
    struct failure cause;
    check->deadline = check->loop.now + check->role.open_timeout;
    for (; connection->state == CONNECTION_READY && next_reply(own, &at, end); own->reply.length = 0) {
        struct checked_key *key = own->first;
        if (!key) {
            connection_reject_reply(connection);
        } else if (key->asking) {
            key->asking = false; /* that was the reply to ASKING */
        } else {
            own->first = key->next;
            check->awaited--;
            if (!take_reply(connection, key, &cause)) on_failed(state, connection, FAULT_LOST, &cause);
        }
    }
}

static void on_proceed(void *state, struct connection *connection) {
    (void)state;
    connection_write(connection);
}

static void on_swept(void *state, struct connection *connection) {
    const struct key_check *check = state;
    static const struct failure late = {"no answer in time"};
    if (check->loop.now >= check->deadline && ((struct check_connection *)connection)->first)
        on_failed(state, connection, FAULT_TIMEOUT, &late);
}

void key_check_init(struct key_check *check, struct topology *topology, const struct tls *tls, uint64_t timeout) {
    *check = (struct key_check){.role = {check, timeout, NULL, on_received, on_proceed, on_swept, on_failed}};
    if (!loop_init(&check->loop)) failure_set(&check->loop.failure, "%s; raise `ulimit -n`", strerror(errno));
    connections_init(&check->connections, &check->loop, topology, tls);
    session_setup_init(&check->setup, SETUP_AGAIN, topology->options, NULL);
}

void key_check_free(struct key_check *check) {
    connections_free(&check->connections);
    for (size_t i = 0; i < check->node_count; i++) {
        if (check->by_node[i]) buffer_free(&check->by_node[i]->reply);
        free(check->by_node[i]);
    }
    free((void *)check->by_node);
    buffer_free(&check->setup.bytes);
    loop_free(&check->loop);
}

static void queue_key(struct key_check *check, struct checked_key *key) {
    while (check->node_count <= key->node)
        check->by_node = memory_extend(check->by_node, check->node_count++, sizeof(struct check_connection *));
    struct check_connection *own = check->by_node[key->node];
    if (!own) {
        own = check->by_node[key->node] = memory_new(1, sizeof *own);
        connections_add(&check->connections, &own->connection, &check->role, key->node);
        connection_open(&own->connection, &check->setup);
    }
    struct buffer *out = &own->connection.out;
    buffer_printf(out, "%s*2\r\n%s\r\n$%zu\r\n", key->asking ? "*1\r\n$6\r\nASKING\r\n" : "",
                  key->value.length ? "$3\r\nGET" : "$6\r\nEXISTS", key->name.length);
    buffer_append(out, key->name.bytes, key->name.length);
    buffer_append(out, "\r\n", 2);
    key->next = NULL;
    *(own->first ? &own->last->next : &own->first) = key;
    own->last = key;
    check->awaited++;
}

static void await_replies(struct key_check *check) {
    struct connections *set = &check->connections;
    for (struct connection *connection = set->first; connection; connection = connection->next)
        if (connection->state == CONNECTION_READY) connection_write(connection);
    check->deadline = clock_now() + check->role.open_timeout;
    while (check->awaited && !failure_is_set(&check->loop.failure)) connections_poll(set, check->deadline);
}

bool key_check_run(struct key_check *check, struct checked_key *keys, size_t count, struct failure *failure) {
    const struct topology *topology = check->connections.topology;
    for (struct checked_key *key = keys; key < keys + count; key++) {
        key->answered = key->asking = false;
        key->node = topology->owner[slot_of(span_of_buffer(&key->name))];
    }
    for (int round = 0; !failure_is_set(&check->loop.failure); round++) {
        for (struct checked_key *key = keys; key < keys + count; key++)
            if (!key->answered) queue_key(check, key);
        if (!check->awaited) return true;
        if (round > LIMIT_REDIRECTS) return FAIL(failure, "the nodes disagree on who has a slot");
        await_replies(check);
    }
    return FAIL(failure, "%s", check->loop.failure.text);
}
