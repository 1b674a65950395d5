#include "resp/primary.h"

#include <hiredis/hiredis.h>

static struct span text_of(const redisReply *reply) {
    return reply->type == REDIS_REPLY_STRING ? (struct span){reply->str, reply->len} : span_of("");
}

static void compose_role(const struct options *options, struct session_setup *login, struct session_setup *query) {
    session_setup_init(login, SETUP_LOGIN, options, NULL);
    session_setup_add(query, "ROLE", "ROLE");
}

static bool serves(const struct node *node) { return node->serves; }

/* A replica answers: slave, the host, the port, and more. */
static bool take_role(struct topology *topology, size_t source, const redisReply *role, struct failure *failure) {
    (void)source;
    if (role->elements < 3 || !span_is(text_of(role->element[0]), "slave")) return true;
    return topology_move_primary(topology, text_of(role->element[1]), (uint64_t)role->element[2]->integer, failure);
}

const struct inquiry role_inquiry = {.compose = compose_role, .knows = serves, .take = take_role};
