#include "link.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "collect.h"
#include "issue.h"
#include "memory.h"
#include "route.h"

enum { READS_PER_EVENT = 64 };
#define FIRST_BACKOFF (5 * MILLISECOND)

static bool is_opening(const struct link *link) { return link->state >= LINK_CONNECTING && link->state < LINK_READY; }

static void set_state(struct worker *worker, struct link *link, enum link_state state) {
    worker->opening -= is_opening(link);
    link->state = state;
    worker->opening += is_opening(link);
}

static void set_deadline(struct worker *worker, struct link *link, uint64_t deadline) {
    link->deadline = deadline;
    if (deadline < worker->next_sweep) worker->next_sweep = deadline;
}

static void hold_client(struct link *link, bool holds) {
    link->client->held += (unsigned)holds - (unsigned)link->holds_client;
    link->holds_client = holds;
}

static void close_link(struct worker *worker, struct link *link) {
    transport_close(&link->transport);
    set_state(worker, link, LINK_CLOSED);
    link->out.length = link->sent = 0;
    link->redirect.from = NULL;
    link->database = (int64_t)worker->options->database;
}

/* Edge-triggered for both directions, so the registration never has to change. */
static bool watch(struct worker *worker, struct link *link, int operation) {
    struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, .data.ptr = link};
    return epoll_ctl(worker->epoll, operation, link->transport.fd, &event) == 0;
}

static void fail_on_io(struct worker *worker, struct link *link) {
    struct failure cause;
    transport_explain(&link->transport, link->heard, &cause);
    link_fail(worker, link, COUNT_UNANSWERED, &cause);
}

static uint64_t connect_deadline(const struct worker *worker, const struct link *link) {
    return worker->options->connect_timeout ? link->stage_began + worker->options->connect_timeout : NEVER;
}

/* Returns false if the address has failed. */
static bool dial(struct worker *worker, struct link *link) {
    enum io io = transport_connect(&link->transport, &worker->topology.nodes[link->node].addresses[link->address]);
    /* Where TCP would wait, a Unix socket with a full backlog says to try again, and no event says when. */
    link->redials = io == IO_RETRY;
    if (link->redials) {
        transport_close(&link->transport);
        set_deadline(worker, link, clock_now() + MILLISECOND);
        return true;
    }
    set_deadline(worker, link, connect_deadline(worker, link));
    if (io == IO_OK && watch(worker, link, EPOLL_CTL_ADD)) return true;
    if (io == IO_OK) link->transport.error_number = errno;
    transport_close(&link->transport);
    return false;
}

/* Begins to connect to the node's next address. A name such as localhost has several. */
static void try_next_address(struct worker *worker, struct link *link) {
    const struct node *node = &worker->topology.nodes[link->node];
    set_state(worker, link, LINK_CONNECTING);
    while (link->addresses_tried < node->address_count) {
        link->address = link->addresses_tried++ ? (link->address + 1) % node->address_count : node->good_address;
        transport_close(&link->transport);
        link->stage_began = clock_now();
        if (dial(worker, link)) return;
    }
    /* The failure is left to the sweep, since the caller may be about to queue requests here. */
    transport_close(&link->transport);
    set_deadline(worker, link, 0);
}

static void open_link(struct worker *worker, struct link *link, const struct greeting *greeting) {
    link->greeting = greeting;
    link->greeting_sent = link->greeting_replies = link->addresses_tried = 0;
    link->scanner.busy = false;
    link->scanner.depth = link->scanner.line_length = 0;
    link->scanner.string_left = 0;
    try_next_address(worker, link);
}

static struct link *find_link(struct worker *worker, struct client *client, uint16_t node) {
    while (client->link_count <= node)
        client->links = memory_extend(client->links, client->link_count++, sizeof(struct link *));
    if (!client->links[node]) {
        struct link *link = client->links[node] = memory_new(1, sizeof *link);
        link->client = client;
        link->node = node;
        link->transport.fd = -1;
        link->database = (int64_t)worker->options->database;
    }
    return client->links[node];
}

struct link *link_to(struct worker *worker, struct client *client, uint16_t node) {
    struct link *link = find_link(worker, client, node);
    if (link->state == LINK_CLOSED) open_link(worker, link, &worker->plan->first_greeting);
    return link;
}

void link_open_all(struct worker *worker, struct client *client, uint64_t when) {
    client->joined = when == 0;
    for (size_t node = 0; node < worker->topology.count; node++) {
        if (!worker->topology.nodes[node].serves) continue;
        struct link *link = find_link(worker, client, (uint16_t)node);
        if (link->state != LINK_CLOSED) continue;
        hold_client(link, true);
        if (when == 0) {
            open_link(worker, link, &worker->plan->first_greeting);
        } else {
            set_state(worker, link, LINK_WAITING);
            set_deadline(worker, link, when);
        }
    }
}

void link_recycle_all(struct worker *worker, struct client *client) {
    client->since_connect = 0;
    for (size_t node = 0; node < client->link_count; node++) {
        struct link *link = client->links[node];
        if (!link || link->state != LINK_READY) continue;
        close_link(worker, link);
        hold_client(link, true);
        open_link(worker, link, &worker->plan->later_greeting);
    }
}

void link_free_all(struct client *client) {
    for (size_t node = 0; node < client->link_count; node++) {
        struct link *link = client->links[node];
        if (!link) continue;
        transport_free(&link->transport);
        buffer_free(&link->out);
        free(link->requests);
        free(link);
    }
    free(client->links);
}

static void plan_retry(struct worker *worker, struct link *link, const struct failure *cause) {
    const struct options *options = worker->options;
    if (!link->down_since) link->down_since = worker->now;
    if (worker->now - link->down_since > options->reconnect_for) {
        struct failure final = *cause;
        failure_locate(&final, "still down after %g s (--reconnect-for)", clock_seconds(options->reconnect_for));
        worker_fail(worker, link, &final);
        return;
    }
    link->backoff = link->backoff ? 2 * link->backoff : FIRST_BACKOFF;
    if (link->backoff > options->reconnect_delay) link->backoff = options->reconnect_delay;
    set_state(worker, link, LINK_WAITING);
    set_deadline(worker, link, worker->now + link->backoff);
    /* In a cluster the client goes on with the other nodes, and its requests for this one wait here. */
    hold_client(link, !options->cluster);
    collect_begin_gap(worker, link);
    if (options->cluster) route_refresh(worker, link->node);
    issue_offer(worker, link->client);
}

void link_fail(struct worker *worker, struct link *link, enum count lost_as, const struct failure *cause) {
    worker->now = clock_now();
    if (worker->running) {
        if (worker->now < worker->deadline) worker_note_activity(worker);
        worker_count(worker, COUNT_DISCONNECTS, link->state == LINK_READY);
        collect_abandon(worker, link, lost_as);
    }
    close_link(worker, link);
    if (worker->running && worker->options->reconnect) plan_retry(worker, link, cause);
    else worker_fail(worker, link, cause);
}

/* Returns whether all was written. A failure is left to the read that the same fault will bring, since the
 * server's last words may say why. */
static bool write_bytes(struct link *link, const struct buffer *bytes, size_t *done) {
    for (size_t sent; *done < bytes->length; *done += sent)
        if (transport_write(&link->transport, bytes->bytes + *done, bytes->length - *done, &sent) != IO_OK)
            return false;
    return true;
}

void link_write(struct worker *worker, struct link *link) {
    size_t before = link->sent;
    bool all = write_bytes(link, &link->out, &link->sent);
    worker_count(worker, COUNT_BYTES_SENT, link->sent - before);
    if (all) link->out.length = link->sent = 0;
}

static void become_ready(struct worker *worker, struct link *link) {
    set_state(worker, link, LINK_READY);
    hold_client(link, false);
    link->client->joined = true;
    link->down_since = link->backoff = 0;
    if (!worker->running) return;
    worker_count(worker, COUNT_CONNECTS, 1);
    link_write(worker, link);
    issue_offer(worker, link->client);
}

/* Links that are reopened between two windows belong to neither the set-up nor the result. */
static bool is_between_windows(const struct worker *worker) { return worker->origin && !worker->running; }

static void end_stage(struct worker *worker, struct link *link, struct hdr_histogram **times, enum link_state next) {
    worker->now = clock_now();
    if (!is_between_windows(worker)) histogram_record(histogram_needed(times), worker->now - link->stage_began, 1);
    link->stage_began = worker->now;
    set_state(worker, link, next);
}

static void advance_opening(struct worker *worker, struct link *link) {
    struct transport *transport = &link->transport;
    struct findings *findings = &worker->findings;
    const struct tls *tls = &worker->plan->tls;
    if (link->state == LINK_CONNECTING) {
        if (transport_connected(transport) != IO_OK) {
            try_next_address(worker, link);
            return;
        }
        worker->topology.nodes[link->node].good_address = link->address;
        end_stage(worker, link, &findings->timings[TIMING_CONNECT], tls->context ? LINK_HANDSHAKE : LINK_GREETING);
        if (tls->context) tls_begin(tls, transport, worker->topology.nodes[link->node].host);
    }
    if (link->state == LINK_HANDSHAKE) {
        enum io io = tls_handshake(transport);
        if (io == IO_ERROR) fail_on_io(worker, link);
        if (io != IO_OK) return;
        end_stage(worker, link, &findings->timings[TIMING_HANDSHAKE], LINK_GREETING);
        findings->tls = tls_describe(transport);
        findings->resumed += findings->tls.resumed && !is_between_windows(worker);
        findings->wrong_name |= transport->wrong_name;
    }
    write_bytes(link, &link->greeting->bytes, &link->greeting_sent);
    if (link->greeting->count == 0) become_ready(worker, link);
}

/* For bytes that come while no request is measured: replies to the greeting, and pushes. */
static void read_unmeasured(struct worker *worker, struct link *link, const char *at, const char *end) {
    struct failure cause;
    const struct reply *reply = &link->scanner.reply;
    while (collect_next_reply(worker, link, &at, end)) {
        if (link->state != LINK_GREETING) {
            collect_reject_unasked(worker, link);
            return;
        }
        if (reply->kind == REPLY_ERROR &&
            greeting_is_refused(link->greeting, link->greeting_replies, reply->error, &cause)) {
            link_fail(worker, link, COUNT_UNANSWERED, &cause);
            return;
        }
        if (++link->greeting_replies == link->greeting->count) become_ready(worker, link);
    }
}

static void read_link(struct worker *worker, struct link *link, bool closing) {
    struct transport *transport = &link->transport;
    for (int reads = 0; reads < READS_PER_EVENT; reads++) {
        size_t got;
        /* After the last bytes there is an end of file to read, and no further event will say so. */
        if (closing) transport->drained = false;
        enum io io = transport_read(transport, worker->input, INPUT_SIZE, &got);
        if (io == IO_ERROR) fail_on_io(worker, link);
        if (io != IO_OK) return;
        worker->now = clock_now();
        if (link->state == LINK_READY && worker->running)
            collect_replies(worker, link, worker->input, worker->input + got);
        else read_unmeasured(worker, link, worker->input, worker->input + got);
        if (link->state < LINK_GREETING || failure_is_set(&worker->failure)) return;
        if (!closing && !transport_may_hold_more(transport)) return;
    }
    watch(worker, link, EPOLL_CTL_MOD); /* lets the others have a turn, then brings the event again */
}

void link_on_event(struct worker *worker, struct link *link, uint32_t events) {
    if (link->transport.fd < 0) return;
    bool readable = events != EPOLLOUT;
    if (readable) link->transport.drained = false;
    if (link->state != LINK_READY) advance_opening(worker, link);
    else if (link->sent < link->out.length && !link->dirty) link_write(worker, link);
    if (link->state < LINK_GREETING || !readable) return;
    read_link(worker, link, events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR));
    issue_offer(worker, link->client);
}

static void expire_opening(struct worker *worker, struct link *link) {
    struct failure cause;
    double seconds = clock_seconds(worker->options->connect_timeout);
    if (link->redials && worker->now < connect_deadline(worker, link)) {
        if (!dial(worker, link)) fail_on_io(worker, link);
    } else if (link->transport.fd < 0 && !link->redials) {
        fail_on_io(worker, link);
    } else if (link->state == LINK_CONNECTING &&
               link->addresses_tried < worker->topology.nodes[link->node].address_count) {
        try_next_address(worker, link);
    } else {
        failure_set(&cause, "timed out after %g s %s, or raise --connect-timeout", seconds,
                    link->state == LINK_CONNECTING ? "while connecting; check the address and any firewall"
                    : link->state == LINK_HANDSHAKE
                        ? "in the TLS handshake; if the port is plain and does not speak TLS, drop --tls"
                        : "waiting for the first reply; check that the server is alive");
        link_fail(worker, link, COUNT_TIMED_OUT, &cause);
    }
}

static void sweep_link(struct worker *worker, struct link *link) {
    uint64_t timeout = worker->options->timeout;
    if (link->state == LINK_READY) {
        uint64_t oldest =
            link->head == link->stamped ? NEVER : link->requests[link->head & (link->ring_size - 1)].written;
        if (!timeout || clock_between(oldest, worker->now) < timeout) return;
        struct failure cause;
        failure_set(&cause,
                    "a request timed out after %g s; check the server, raise --timeout, or add --reconnect to go on",
                    clock_seconds(timeout));
        link_fail(worker, link, COUNT_TIMED_OUT, &cause);
    } else if (link->state == LINK_CLOSED) {
        return;
    } else if (worker->now < link->deadline) {
        set_deadline(worker, link, link->deadline);
    } else if (link->state != LINK_WAITING) {
        expire_opening(worker, link);
    } else if (link->holds_client || link->head != link->tail) {
        open_link(worker, link, &worker->plan->first_greeting);
    } else {
        set_state(worker, link, LINK_CLOSED); /* a cluster node that nothing is waiting for */
        link->down_since = 0;
    }
}

static void for_each_link(struct worker *worker, void (*visit)(struct worker *, struct link *)) {
    for (struct client *client = worker->clients; client < worker->clients + worker->client_count; client++)
        for (size_t node = 0; node < client->link_count; node++)
            if (client->links[node]) visit(worker, client->links[node]);
}

void link_sweep(struct worker *worker) {
    uint64_t timeout = worker->options->timeout;
    worker->next_sweep = timeout && worker->running ? worker->now + MILLISECOND + timeout / 20 : NEVER;
    for_each_link(worker, sweep_link);
    issue_flush(worker);
}

static void drop_if_waiting(struct worker *worker, struct link *link) {
    /* One that is half open would count the pause before the next burst as its time to connect, or time out. */
    if (link->state == LINK_READY && link->head == link->tail && link->out.length == 0) return;
    collect_abandon(worker, link, COUNT_UNANSWERED);
    close_link(worker, link);
    hold_client(link, !worker->options->cluster);
}

void link_drop_waiting(struct worker *worker) { for_each_link(worker, drop_if_waiting); }
