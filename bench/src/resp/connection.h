/* The life of a connection: connect, shake hands, set the session up, carry bytes, close. What the bytes mean is up
 * to its role: load.c has requests and replies, and discovery.c asks where to send them. */
#pragma once

#include "net/loop.h"
#include "net/tls.h"
#include "net/transport.h"
#include "resp/reply.h"
#include "resp/session_setup.h"
#include "resp/topology.h"

enum connection_state {
    CONNECTION_CLOSED,
    CONNECTION_WAITING,
    CONNECTION_DIALING,
    CONNECTION_HANDSHAKE,
    CONNECTION_SETUP,
    CONNECTION_READY
};

/* After a fault of the protocol, reconnecting would not help. */
enum fault { FAULT_LOST, FAULT_TIMEOUT, FAULT_PROTOCOL };

struct connection;

/* What a kind of connection does. Only connection_handle(), connections_sweep() and the two functions that scan
 * replies call these, so that a role can open, write and close without being entered again. */
struct role {
    void *state;
    uint64_t open_timeout; /* 0 is none */
    /* A stage of opening has ended. May be NULL. */
    void (*advanced)(void *state, struct connection *connection, enum connection_state stage, uint64_t took);
    void (*received)(void *state, struct connection *connection, const char *at, const char *end);
    /* Ends each event of a ready connection: the time to write. */
    void (*proceed)(void *state, struct connection *connection);
    /* Its wait is over; or it is ready, and a sweep has come by. */
    void (*swept)(void *state, struct connection *connection);
    /* Must close the connection, or fail the loop. */
    void (*failed)(void *state, struct connection *connection, enum fault fault, const struct failure *cause);
};

/* All those of one thread. It borrows the loop, the topology and the TLS context. */
struct connections {
    struct loop *loop;
    struct topology *topology;
    const struct tls *tls;
    uint64_t opening, next_sweep;
    struct connection *first, *last;
    char *input;
};

/* Its role owns the memory, which must stay in place until connections_free(). */
struct connection {
    struct connections *set;
    const struct role *role;
    enum connection_state state;
    uint16_t node;
    bool has_replied; /* a reply has come */
    bool redials;     /* its last attempt to connect met a full backlog */
    bool resolves;    /* it waits for its node's name to be looked up */
    struct transport transport;
    struct buffer out;
    size_t sent;

    struct connection *next;
    const struct session_setup *setup;
    size_t setup_sent;
    unsigned setup_replies, addresses_tried, address;
    uint64_t stage_began, deadline;
    struct reply_scanner scanner;
};

void connections_init(struct connections *set, struct loop *loop, struct topology *topology, const struct tls *tls);
void connections_add(struct connections *set, struct connection *connection, const struct role *role, uint16_t node);
/* Acts on every deadline that has passed, and sets `next_sweep`. */
void connections_sweep(struct connections *set);
/* One turn of a loop that carries no load: sleeps until `wake` at most, handles what has come, and sweeps. */
void connections_poll(struct connections *set, uint64_t wake);
void connections_free(struct connections *set);

void connection_open(struct connection *connection, const struct session_setup *setup);
/* Keeps a closed connection waiting. */
void connection_wait(struct connection *connection, uint64_t until);
/* Asks for a sweep at that time. */
void connection_set_deadline(struct connection *connection, uint64_t deadline);
void connection_close(struct connection *connection);
/* Ends the thread's work, in the node's name. The first failure is kept. */
void connection_fail_loop(const struct connection *connection, const struct failure *cause);

void connection_handle(struct connection *connection, uint32_t events);
/* Writes as much of `out` as the socket takes, and returns how much that was. */
size_t connection_write(struct connection *connection);
/* Scans to the end of the next reply that is not a push, and returns whether there was one. */
bool connection_next_reply(struct connection *connection, const char **at, const char *end);
/* Fails over the reply just scanned, for which no request waits. */
void connection_reject_reply(struct connection *connection);
