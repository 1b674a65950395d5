#include "resp/primary.h"

#include <string.h>

#include "resp/wire.h"

static void compose_login(const struct sentinel_options *sentinel, struct session_setup *login) {
    if (sentinel->user) session_setup_add(login, SENTINEL_AUTH, "AUTH %s %s", sentinel->user, sentinel->password);
    else if (sentinel->password) session_setup_add(login, SENTINEL_AUTH, "AUTH %s", sentinel->password);
}

static void compose_sentinel(const struct options *options, struct session_setup *login, struct session_setup *query) {
    compose_login(&options->sentinel, login);
    session_setup_add(query, SENTINEL_QUERY, "SENTINEL GET-MASTER-ADDR-BY-NAME %s", options->sentinel.master);
}

static bool is_sentinel(const struct node *node) { return node->is_sentinel; }

static bool take_address(struct topology *topology, size_t source, const redisReply *address, struct failure *failure) {
    (void)source;
    uint64_t port;
    if (address->type == REDIS_REPLY_NIL)
        return FAIL(failure, "this Sentinel knows no master '%.60s'; give --master a name that SENTINEL MASTERS lists",
                    topology->options->sentinel.master);
    if (address->elements != 2 || !parse_digits(wire_text(address->element[1]), &port))
        return FAIL(failure, "the answer is no address; check that --sentinel names a Sentinel");
    return topology_move_primary(topology, wire_text(address->element[0]), port, failure);
}

const struct inquiry sentinel_inquiry = {compose_sentinel, is_sentinel, take_address, .interval = 50 * MILLISECOND};

static void compose_state(const struct options *options, struct session_setup *login, struct session_setup *query) {
    compose_login(&options->sentinel, login);
    session_setup_add(query, SENTINEL_QUERY, "SENTINEL MASTER %s", options->sentinel.master);
}

static struct span field_of(const redisReply *pairs, const char *name) {
    for (size_t i = 0; i + 1 < pairs->elements; i += 2)
        if (span_is(wire_text(pairs->element[i]), name)) return wire_text(pairs->element[i + 1]);
    return span_of("");
}

/* Until a failover has ended, its state has the address of the old primary. */
static bool take_state(struct topology *topology, size_t source, const redisReply *state, struct failure *failure) {
    (void)source;
    const struct endpoint *primary = &topology->nodes[0].endpoint;
    uint64_t port;
    return (strstr(field_of(state, "flags").bytes, "failover_in_progress") &&
            span_is(field_of(state, "ip"), primary->host) && parse_digits(field_of(state, "port"), &port) &&
            port == primary->port) ||
           FAIL(failure, "no failover is pending");
}

const struct inquiry pending_failover_inquiry = {.compose = compose_state, .knows = is_sentinel, .take = take_state};

static void compose_role(const struct options *options, struct session_setup *login, struct session_setup *query) {
    session_setup_init(login, SETUP_LOGIN, options, NULL);
    session_setup_add(query, "ROLE", "ROLE");
}

static bool serves(const struct node *node) { return node->serves; }

/* A replica answers: slave, the host, the port, and more. */
static bool take_role(struct topology *topology, size_t source, const redisReply *role, struct failure *failure) {
    (void)source;
    if (role->elements < 3 || !span_is(wire_text(role->element[0]), "slave")) return true;
    return topology_move_primary(topology, wire_text(role->element[1]), (uint64_t)role->element[2]->integer, failure);
}

const struct inquiry role_inquiry = {.compose = compose_role, .knows = serves, .take = take_role};
