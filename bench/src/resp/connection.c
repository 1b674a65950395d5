#include "resp/connection.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"

enum { READS_PER_EVENT = 64, INPUT_SIZE = 256 * 1024 };

static bool is_opening(const struct connection *connection) {
    return connection->state >= CONNECTION_DIALING && connection->state < CONNECTION_READY;
}

static void set_state(struct connection *connection, enum connection_state state) {
    connection->set->opening -= is_opening(connection);
    connection->state = state;
    connection->set->opening += is_opening(connection);
}

static struct node *node_of(const struct connection *connection) {
    return &connection->set->topology->nodes[connection->node];
}

void connections_init(struct connections *set, struct loop *loop, struct topology *topology, const struct tls *tls) {
    *set = (struct connections){loop, topology, tls, .next_sweep = NEVER, .input = memory_new(INPUT_SIZE, 1)};
}

void connections_add(struct connections *set, struct connection *connection, const struct role *role, uint16_t node) {
    *connection = (struct connection){.set = set, .role = role, .node = node, .transport.fd = -1};
    *(set->first ? &set->last->next : &set->first) = connection;
    set->last = connection;
}

void connections_free(struct connections *set) {
    for (struct connection *connection = set->first; connection; connection = connection->next) {
        transport_free(&connection->transport);
        buffer_free(&connection->out);
    }
    free(set->input);
}

void connection_set_deadline(struct connection *connection, uint64_t deadline) {
    connection->deadline = deadline;
    connection->set->next_sweep = clock_earlier(connection->set->next_sweep, deadline);
}

void connection_wait(struct connection *connection, uint64_t until) {
    set_state(connection, CONNECTION_WAITING);
    connection_set_deadline(connection, until);
}

void connection_close(struct connection *connection) {
    transport_close(&connection->transport);
    set_state(connection, CONNECTION_CLOSED);
    connection->out.length = connection->sent = 0;
}

void connection_fail_loop(const struct connection *connection, const struct failure *cause) {
    struct failure *failure = &connection->set->loop->failure;
    if (!failure_is_set(failure)) failure_set(failure, "%s: %s", node_of(connection)->name, cause->text);
}

static void fail(struct connection *connection, enum fault fault, const struct failure *cause) {
    connection->role->failed(connection->role->state, connection, fault, cause);
}

static void fail_on_io(struct connection *connection) {
    struct failure cause;
    transport_explain(&connection->transport, connection->has_replied, &cause);
    fail(connection, FAULT_LOST, &cause);
}

/* Edge-triggered for both directions, so the registration never has to change. */
static bool watch(struct connection *connection, int operation) {
    struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, .data.ptr = connection};
    return epoll_ctl(connection->set->loop->epoll, operation, connection->transport.fd, &event) == 0;
}

static uint64_t open_deadline(const struct connection *connection) {
    return connection->role->open_timeout ? connection->stage_began + connection->role->open_timeout : NEVER;
}

/* Returns false if the address has failed. */
static bool dial(struct connection *connection) {
    enum io io = socket_connect(&connection->transport, &node_of(connection)->endpoint.addresses[connection->address],
                                connection->set->topology->options->mptcp);
    /* Where TCP would wait, a Unix socket with a full backlog says to try again, and no event says when. */
    connection->redials = io == IO_RETRY;
    connection_set_deadline(connection, connection->redials ? clock_now() + MILLISECOND : open_deadline(connection));
    if (io == IO_OK && watch(connection, EPOLL_CTL_ADD)) return true;
    if (io == IO_OK) connection->transport.error_number = errno;
    transport_close(&connection->transport);
    return connection->redials;
}

/* Begins to connect to the node's next address. A name such as localhost has several. */
static void try_next_address(struct connection *connection) {
    const struct node *node = node_of(connection);
    transport_close(&connection->transport);
    set_state(connection, CONNECTION_DIALING);
    connection->resolves = node->endpoint.address_count == 0;
    if (connection->resolves) connection->stage_began = clock_now();
    while (connection->addresses_tried < node->endpoint.address_count) {
        connection->address = connection->addresses_tried++ ? (connection->address + 1) % node->endpoint.address_count
                                                            : node->good_address;
        connection->stage_began = clock_now();
        if (dial(connection)) return;
    }
    /* A failure or a look-up is left to the sweep, since the caller may be about to queue requests here. */
    connection_set_deadline(connection, 0);
}

void connection_open(struct connection *connection, const struct session_setup *setup) {
    connection->setup = setup;
    connection->setup_sent = connection->setup_replies = connection->addresses_tried = 0;
    connection->scanner.busy = false;
    connection->scanner.string_left = connection->scanner.depth = connection->scanner.line_length = 0;
    try_next_address(connection);
}

/* A failure is left to the read that the same fault will bring, since the server's last words may say why. */
static void write_bytes(struct connection *connection, const struct buffer *bytes, size_t *done) {
    for (size_t sent; *done < bytes->length; *done += sent)
        if (transport_write(&connection->transport, bytes->bytes + *done, bytes->length - *done, &sent) != IO_OK)
            return;
}

size_t connection_write(struct connection *connection) {
    size_t before = connection->sent;
    write_bytes(connection, &connection->out, &connection->sent);
    size_t written = connection->sent - before;
    if (connection->sent == connection->out.length) connection->out.length = connection->sent = 0;
    return written;
}

static void end_stage(struct connection *connection, enum connection_state next) {
    const struct role *role = connection->role;
    uint64_t now = connection->set->loop->now = clock_now();
    if (role->advanced) role->advanced(role->state, connection, connection->state, now - connection->stage_began);
    connection->stage_began = now;
    set_state(connection, next);
}

static void advance_opening(struct connection *connection) {
    struct transport *transport = &connection->transport;
    const struct tls *tls = connection->set->tls;
    if (connection->state == CONNECTION_DIALING) {
        if (socket_connected(transport) != IO_OK) {
            try_next_address(connection);
            return;
        }
        node_of(connection)->good_address = connection->address;
        end_stage(connection, tls->context ? CONNECTION_HANDSHAKE : CONNECTION_SETUP);
        if (tls->context) tls_begin(tls, transport, node_of(connection)->endpoint.host);
    }
    if (connection->state == CONNECTION_HANDSHAKE) {
        enum io io = tls_handshake(transport);
        if (io == IO_ERROR) fail_on_io(connection);
        if (io != IO_OK) return;
        end_stage(connection, CONNECTION_SETUP);
    }
    write_bytes(connection, &connection->setup->bytes, &connection->setup_sent);
    if (connection->setup->count == 0) end_stage(connection, CONNECTION_READY);
}

bool connection_next_reply(struct connection *connection, const char **at, const char *end) {
    struct reply_scanner *scanner = &connection->scanner;
    char first = *at < end ? **at : '\0';
    enum scan scan;
    do scan = reply_scan(scanner, at, end);
    while (scan == SCAN_REPLY && scanner->reply.kind == REPLY_PUSH);
    if (scan == SCAN_BROKEN) {
        struct failure cause;
        if (first == '\x15' && !connection->has_replied) failure_set(&cause, "the port speaks TLS; add --tls");
        else failure_set(&cause, "protocol error: the server sent %s; check that it speaks RESP", scanner->problem);
        fail(connection, FAULT_PROTOCOL, &cause);
    }
    connection->has_replied |= scan == SCAN_REPLY;
    return scan == SCAN_REPLY;
}

void connection_reject_reply(struct connection *connection) {
    const struct reply *reply = &connection->scanner.reply;
    bool is_error = reply->kind == REPLY_ERROR;
    struct failure cause;
    if (!is_error || !session_setup_is_rejection(reply->error, &cause))
        failure_set(&cause,
                    "protocol error: a reply that no request asked for%s%s; check that each command has one reply",
                    is_error ? ": " : "", is_error ? reply->error : "");
    fail(connection, FAULT_PROTOCOL, &cause);
}

static void read_setup(struct connection *connection, const char *at, const char *end) {
    struct failure cause;
    const struct reply *reply = &connection->scanner.reply;
    while (connection_next_reply(connection, &at, end)) {
        if (connection->state != CONNECTION_SETUP) {
            connection_reject_reply(connection);
            return;
        }
        if (reply->kind == REPLY_ERROR &&
            session_setup_is_refused(connection->setup, connection->setup_replies, reply->error, &cause)) {
            fail(connection, FAULT_LOST, &cause);
            return;
        }
        if (++connection->setup_replies == connection->setup->count) end_stage(connection, CONNECTION_READY);
    }
}

static void read_all(struct connection *connection, bool closing) {
    struct transport *transport = &connection->transport;
    struct connections *set = connection->set;
    for (int reads = 0; reads < READS_PER_EVENT; reads++) {
        size_t got;
        /* After the last bytes there is an end of file to read, and no further event will say so. */
        if (closing) transport->drained = false;
        enum io io = transport_read(transport, set->input, INPUT_SIZE, &got);
        if (io == IO_ERROR) fail_on_io(connection);
        if (io != IO_OK) return;
        set->loop->now = clock_now();
        if (connection->state == CONNECTION_SETUP) read_setup(connection, set->input, set->input + got);
        else connection->role->received(connection->role->state, connection, set->input, set->input + got);
        if (!closing && !transport_may_hold_more(transport)) return;
        if (connection->state < CONNECTION_SETUP || failure_is_set(&set->loop->failure)) return;
    }
    watch(connection, EPOLL_CTL_MOD); /* lets the others have a turn, then brings the event again */
}

void connection_handle(struct connection *connection, uint32_t events) {
    if (connection->transport.fd < 0) return;
    bool readable = events != EPOLLOUT;
    if (readable) connection->transport.drained = false;
    if (connection->state != CONNECTION_READY) advance_opening(connection);
    if (readable && connection->state >= CONNECTION_SETUP)
        read_all(connection, events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR));
    if (connection->state == CONNECTION_READY) connection->role->proceed(connection->role->state, connection);
}

static void await_addresses(struct connection *connection) {
    struct node *node = node_of(connection);
    struct failure cause = {"timed out while looking up the name; check the name server, or raise --connect-timeout"};
    uint64_t now = connection->set->loop->now;
    enum io io = resolver_poll(&node->resolution, &node->endpoint, &cause);
    if (io == IO_OK) try_next_address(connection);
    else if (io == IO_RETRY && now < open_deadline(connection)) connection_set_deadline(connection, now + MILLISECOND);
    else fail(connection, FAULT_LOST, &cause);
}

static void expire_opening(struct connection *connection) {
    struct failure cause;
    if (connection->resolves) {
        await_addresses(connection);
    } else if (connection->redials && connection->set->loop->now < open_deadline(connection)) {
        if (!dial(connection)) fail_on_io(connection);
    } else if (connection->transport.fd < 0 && !connection->redials) {
        fail_on_io(connection);
    } else if (connection->state == CONNECTION_DIALING &&
               connection->addresses_tried < node_of(connection)->endpoint.address_count) {
        try_next_address(connection);
    } else {
        failure_set(&cause, "timed out after %.15g s %s, or raise --connect-timeout",
                    clock_seconds(connection->role->open_timeout),
                    connection->state == CONNECTION_DIALING ? "while connecting; check the address and any firewall"
                    : connection->state == CONNECTION_HANDSHAKE
                        ? "in the TLS handshake; if the port is plain and does not speak TLS, drop --tls"
                        : "waiting for the first reply; check that the server is alive");
        fail(connection, FAULT_TIMEOUT, &cause);
    }
}

void connections_sweep(struct connections *set) {
    set->next_sweep = NEVER;
    for (struct connection *connection = set->first; connection; connection = connection->next) {
        if (connection->state == CONNECTION_CLOSED) continue;
        if (connection->state != CONNECTION_READY && set->loop->now < connection->deadline)
            connection_set_deadline(connection, connection->deadline);
        else if (is_opening(connection)) expire_opening(connection);
        else connection->role->swept(connection->role->state, connection);
    }
}

void connections_poll(struct connections *set, uint64_t wake) {
    struct epoll_event events[EVENT_BATCH];
    for (int i = loop_wait(set->loop, clock_earlier(wake, set->next_sweep), events); i-- > 0;)
        if (events[i].data.ptr) connection_handle(events[i].data.ptr, events[i].events);
    set->loop->now = clock_now();
    connections_sweep(set);
}
