/* Asks where requests should go, on a connection of its own in the thread's loop, so that the load goes on meanwhile.
 * An inquiry says whom to ask what, and corrects the topology from the answer. */
#pragma once

#include "resp/connection.h"

struct redisReply;

struct inquiry {
    /* `query` takes one command. */
    void (*compose)(const struct options *options, struct session_setup *login, struct session_setup *query);
    bool (*knows)(const struct node *node);
    /* For an answer from node `source` that is no error. After a failure the next node is asked. */
    bool (*take)(struct topology *topology, size_t source, const struct redisReply *answer, struct failure *failure);
    /* Unless 0, it goes on asking this often, on the same connection, until that is closed. */
    uint64_t interval;
};

/* Must not move. */
struct discovery {
    struct connection connection;
    struct role role;
    const struct inquiry *inquiry;
    struct session_setup login, query;
    struct redisReader *reader;
    size_t avoided, received;
    uint64_t answers;
    bool rests; /* between two questions on one connection */
    /* Follows each answer that was taken. Its holder may set these two. */
    void (*answered)(void *holder);
    void *holder;
    struct failure failure; /* of the last node that was asked */
};

/* `timeout` is for each node. */
void discovery_init(struct discovery *discovery, const struct inquiry *inquiry, struct connections *set,
                    uint64_t timeout);
/* Also takes one that is only zeroed. */
void discovery_free(struct discovery *discovery);
/* Asks the nodes that know, other than `avoided`, in turn until one answers. Does nothing while that is under way. */
void discovery_start(struct discovery *discovery, size_t avoided);

/* The same for when no load runs, on a loop of its own: this one asks each node once at most, and waits. */
bool discovery_wait(const struct inquiry *inquiry, struct topology *topology, const struct tls *tls, uint64_t timeout,
                    struct failure *failure);
