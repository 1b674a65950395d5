#include "worker/load.h"

#include <unistd.h>

#define WRITERS 1000000000000000ULL
#define FIRST_BACKOFF (5 * MILLISECOND)
#define DISCOVERY_INTERVAL (50 * MILLISECOND)
#define DISCOVERY_TIMEOUT (250 * MILLISECOND)

/* Call it whenever a client may have room. */
static void offer_work(struct load *load, struct client *client) {
    struct sender *sender = &load->sender;
    if (!sender_is_active(sender)) return;
    if (sender_has_room(sender, client)) {
        if (!load->scheduled) sender_fill(sender, client);
        else if (load->keeps_clients) replayer_queue(&load->replayer, client);
        else pacer_queue(&load->pacer, client);
        return;
    }
    if (client->since_connect < sender->per_connection || client->in_flight || !client->quota) return;
    /* No more clients reconnect than there are jobs left for. */
    if (client->quota != NEVER || load->keeps_clients || sender->budget > load->clients.connections->opening)
        client_reconnect(client, &load->plan->later_setup);
}

static void begin_gap(struct load *load, uint16_t lost, uint64_t since) {
    uint64_t now = load->window->loop->now;
    /* A replica owns no slot, and losing it stops no key from being served. */
    for (size_t slot = 0; slot < SLOT_COUNT && !load->gap_since && now < load->window->deadline; slot++) {
        if (load->router.topology->owner[slot] != lost) continue;
        load->gap_since = since > load->last_gap_end ? since : load->last_gap_end;
        load->gap_slot = (uint16_t)slot;
    }
}

static void end_gap(struct load *load) {
    struct window *window = load->window;
    /* A dying server's other connections may still deliver a reply or two. */
    uint64_t length = clock_between(load->gap_since, window->loop->now);
    if (length >= MILLISECOND)
        details_note_gap(&window->details, (struct gap){window_time(window, load->gap_since), length});
    load->gap_since = 0;
    load->last_gap_end = window->loop->now;
}

/* Asks again where to send, unless that was just done. */
static void rediscover(struct load *load, size_t avoided) {
    uint64_t now = load->window->loop->now;
    if (!load->plan->inquiry || now < load->next_discovery) return;
    discovery_start(&load->discovery, avoided);
    load->next_discovery = now + DISCOVERY_INTERVAL;
}

static void plan_retry(struct load *load, struct pipeline *pipeline, const struct failure *cause) {
    const struct options *options = &load->plan->options;
    uint64_t now = load->window->loop->now;
    if (!pipeline->down_since) pipeline->down_since = now;
    if (now - pipeline->down_since > options->reconnect_for) {
        struct failure final = *cause;
        failure_locate(&final, "still down after %.15g s (--reconnect-for)", clock_seconds(options->reconnect_for));
        connection_fail_loop(&pipeline->connection, &final);
        return;
    }
    pipeline->backoff =
        clock_earlier(pipeline->backoff ? 2 * pipeline->backoff : FIRST_BACKOFF, options->reconnect_delay);
    connection_wait(&pipeline->connection, now + pipeline->backoff);
    /* In a cluster the client goes on with the other nodes, and its requests for this one wait here. */
    pipeline_hold_client(pipeline, !options->cluster);
    begin_gap(load, pipeline->connection.node, now);
    rediscover(load, pipeline->connection.node); /* no MOVED will come from a lost node */
    offer_work(load, pipeline->client);
}

/* When its oldest request was written, or else now. */
static uint64_t waiting_since(const struct load *load, const struct pipeline *pipeline) {
    if (pipeline->head == pipeline->stamped) return load->window->loop->now;
    return pipeline->requests[pipeline->head & (pipeline->ring_size - 1)].written;
}

static void on_failed(void *state, struct connection *connection, enum fault fault, const struct failure *cause) {
    struct load *load = state;
    struct pipeline *pipeline = (struct pipeline *)connection;
    struct window *window = load->window;
    if (fault == FAULT_PROTOCOL || !window->running) {
        connection_fail_loop(connection, cause);
        return;
    }
    window->loop->now = clock_now();
    if (window->loop->now < window->deadline) window_note_activity(window);
    window_count(window, COUNT_DISCONNECTS, connection->state == CONNECTION_READY);
    /* Where another node can take over, the time that a frozen one kept clients waiting is part of the failover. */
    if (fault == FAULT_TIMEOUT && load->plan->inquiry && load->plan->options.reconnect)
        begin_gap(load, connection->node, waiting_since(load, pipeline));
    receiver_abandon(&load->receiver, pipeline, fault == FAULT_TIMEOUT ? COUNT_TIMED_OUT : COUNT_UNANSWERED);
    pipeline_close(pipeline);
    if (load->plan->options.reconnect) plan_retry(load, pipeline, cause);
    else connection_fail_loop(connection, cause);
}

static void on_advanced(void *state, struct connection *connection, enum connection_state stage, uint64_t took) {
    struct pipeline *pipeline = (struct pipeline *)connection;
    struct window *window = ((struct load *)state)->window;
    struct details *details = &window->details;
    /* Connections that are reopened between two windows belong to neither the set-up nor the result. */
    bool counted = window->running || !window->origin;
    if (stage == CONNECTION_DIALING) {
        if (counted) details_time(details, TIMING_CONNECT, took);
    } else if (stage == CONNECTION_HANDSHAKE) {
        if (counted) details_time(details, TIMING_HANDSHAKE, took);
        details->tls = tls_describe(&connection->transport);
        details->resumed += details->tls.resumed && counted;
        details->wrong_name |= connection->transport.wrong_name;
    } else {
        pipeline_hold_client(pipeline, false);
        pipeline->client->joined = true;
        pipeline->down_since = pipeline->backoff = 0;
        if (window->running) window_count(window, COUNT_CONNECTS, 1);
    }
}

/* This and on_proceed() are flattened, so that the calls between the parts cost nothing per request. */
__attribute__((flatten)) static void on_received(void *state, struct connection *connection, const char *at,
                                                 const char *end) {
    struct load *load = state;
    if (!load->window->running) {
        if (connection_next_reply(connection, &at, end)) connection_reject_reply(connection);
        return;
    }
    bool served = receiver_take(&load->receiver, (struct pipeline *)connection, at, end);
    if (load->gap_since && served && load->router.topology->owner[load->gap_slot] == connection->node) end_gap(load);
}

__attribute__((flatten)) static void on_proceed(void *state, struct connection *connection) {
    struct load *load = state;
    struct pipeline *pipeline = (struct pipeline *)connection;
    if (connection->out.length && !pipeline->dirty)
        window_count(load->window, COUNT_BYTES_SENT, connection_write(connection));
    offer_work(load, pipeline->client);
}

static void check_timeout(struct load *load, struct pipeline *pipeline) {
    uint64_t timeout = load->plan->options.timeout;
    if (load->keeps_clients && pipeline_waits(pipeline)) return;
    if (!timeout || clock_between(waiting_since(load, pipeline), load->window->loop->now) < timeout) return;
    struct failure cause;
    failure_set(&cause,
                "a request timed out after %.15g s; check the server, raise --timeout, or add --reconnect to go on",
                clock_seconds(timeout));
    on_failed(load, &pipeline->connection, FAULT_TIMEOUT, &cause);
}

static void on_swept(void *state, struct connection *connection) {
    struct load *load = state;
    struct pipeline *pipeline = (struct pipeline *)connection;
    /* No request will show that such a node is back. */
    bool avoided = router_avoids_lost_nodes(&load->router) && load->router.topology->nodes[connection->node].serves;
    if (connection->state == CONNECTION_READY) {
        check_timeout(load, pipeline);
    } else if (pipeline->holds_client || pipeline->head != pipeline->tail || avoided) {
        connection_open(connection, &load->plan->first_setup);
    } else {
        pipeline_close(pipeline); /* a cluster node that nothing is waiting for */
        pipeline->down_since = 0;
    }
}

static void note_sentinel_silence(struct load *load) {
    struct details *details = &load->window->details;
    uint64_t now = load->window->loop->now, silence = clock_between(load->sentinel_heard, now);
    if (silence > details->sentinel_silence) details->sentinel_silence = silence;
    load->sentinel_heard = now;
}

/* What is in flight is given up, as by any client of Sentinel: the old primary may never answer. */
static void leave_old_primary(struct load *load) {
    struct window *window = load->window;
    const struct clients *clients = &load->clients;
    uint64_t now = window->loop->now, since = now;
    window_note_activity(window);
    details_note_failover(&window->details, window_time(window, now), &load->router.topology->nodes[0]);
    for (struct client *client = clients->first; client < clients->end; client++) {
        struct pipeline *pipeline = client->pipelines ? client->pipelines[0] : NULL;
        if (!pipeline || (pipeline->connection.state <= CONNECTION_WAITING && !pipeline->down_since)) continue;
        since = clock_earlier(since, waiting_since(load, pipeline));
        window_count(window, COUNT_DISCONNECTS, pipeline->connection.state == CONNECTION_READY);
        receiver_abandon(&load->receiver, pipeline, COUNT_UNANSWERED);
        pipeline_close(pipeline);
        pipeline_hold_client(pipeline, true);
        connection_wait(&pipeline->connection, now); /* not opened here: the loop may hold an event of the old socket */
    }
    begin_gap(load, 0, since);
}

static void on_sentinel_answer(void *state) {
    struct load *load = state;
    note_sentinel_silence(load);
    if (load->primary_moves == load->router.topology->primary_moves) return;
    if (load->window->loop->now >= load->window->deadline) return; /* load_find_primary() catches up */
    load->primary_moves = load->router.topology->primary_moves;
    leave_old_primary(load);
}

void load_find_primary(struct load *load) {
    struct topology *topology = load->router.topology;
    struct failure ignored; /* the last answer stands */
    if (!load->plan->options.sentinel.count) return;
    discovery_wait(load->plan->inquiry, topology, &load->plan->tls, DISCOVERY_TIMEOUT, &ignored);
    if (load->primary_moves == topology->primary_moves) return;
    load->primary_moves = topology->primary_moves;
    if (load->window->origin)
        details_note_failover(&load->window->details, window_time(load->window, load->window->end),
                              &topology->nodes[0]);
    for (struct client *client = load->clients.first; client < load->clients.end; client++)
        if (client->pipelines) pipeline_close(client->pipelines[0]);
}

void load_init(struct load *load, const struct plan *plan, const struct test *test, struct connections *connections,
               struct window *window, struct share share, uint64_t stream) {
    const struct options *options = &plan->options;
    stream = 2 * (stream * share.threads + share.thread);
    struct source source = {&plan->workload.keys,
                            &plan->workload.values,
                            random_stream(options->seed, stream),
                            share,
                            plan->tags,
                            plan->tag_count,
                            .writer = 0};
    load->plan = plan;
    load->window = window;
    window->by_command = options->by_command && test->commands.count > 1;
    load->paced = options_paced(options);
    load->keeps_clients = test->keeps_clients;
    load->scheduled = load->paced || load->keeps_clients;
    load->role =
        (struct role){load, options->connect_timeout, on_advanced, on_received, on_proceed, on_swept, on_failed};
    load->clients = (struct clients){.connections = connections, .role = &load->role, .setup = &plan->first_setup};
    load->router = (struct router){.topology = connections->topology, .source = &load->sender.source};
    load->sender = (struct sender){options, test, window, &load->clients, &load->router, .source = source};
    load->receiver = (struct receiver){
        options,       test,          window,      &load->clients,
        &load->router, &load->sender, load->paced, .detailed = load->paced || options->cluster || test->has_sequences};
    load->receiver.detailed |= window->by_command;
    load->receiver.failure_log = plan->failure_log;
    load->receiver.retrier.sender = &load->sender;
    load->pacer = (struct pacer){.window = window, .sender = &load->sender};
    clients_create(&load->clients, test, &share);
    sender_init(&load->sender);
    schedule_init(&load->pacer.schedule, test, options, share, random_stream(options->seed, stream + 1));
    load->replayer = (struct replayer){.pacer = &load->pacer, .receiver = &load->receiver};
    if (load->keeps_clients) replayer_init(&load->replayer);
    if (plan->inquiry) discovery_init(&load->discovery, plan->inquiry, connections, DISCOVERY_TIMEOUT);
    load->discovery.answered = options->sentinel.count ? on_sentinel_answer : NULL;
    load->discovery.holder = load;
    load->primary_moves = connections->topology->primary_moves;
}

void load_free(struct load *load) {
    clients_free(&load->clients);
    sender_free(&load->sender);
    ledger_free(&load->receiver.ledger);
    retrier_free(&load->receiver.retrier);
    replayer_free(&load->replayer);
    buffer_free(&load->router.key);
    discovery_free(&load->discovery);
}

/* The seed must not decide it: a key left by an earlier run, or by the warm-up, would hide a loss. */
static void become_new_writer(struct load *load) {
    struct random random = random_stream(clock_read(CLOCK_REALTIME), (uint64_t)gettid());
    load->sender.source.writer = random_below(&random, WRITERS);
    ledger_free(&load->receiver.ledger);
}

void load_begin(struct load *load, bool warms_up, bool sends) {
    const struct window *window = load->window;
    load->sender.sending = sends;
    if (window->elapsed == 0) become_new_writer(load);
    load->sentinel_heard = load->last_gap_end = window->origin;
    if (load->plan->options.sentinel.count) discovery_start(&load->discovery, SIZE_MAX);
    pacer_begin(&load->pacer);
    if (load->keeps_clients) replayer_begin(&load->replayer);
    for (struct client *client = load->clients.first; client < load->clients.end; client++) {
        if (!client->joined && !warms_up) {
            uint64_t start = schedule_client_start(&load->plan->options, client->number);
            client_connect(&load->clients, client, window->origin + clock_between(window->elapsed, start));
        }
        offer_work(load, client);
        sender_flush(&load->sender);
    }
}

uint64_t load_last_sending(const struct load *load) {
    uint64_t own = load->sender.last_entry_at;
    if (!load->paced || !load->keeps_clients) return own;
    uint64_t planned = load->pacer.zero + schedule_due(&load->pacer.schedule, load->replayer.turns - 1);
    return planned > own ? planned : own;
}

void load_end(struct load *load) {
    load->sender.sending = false;
    if (load->keeps_clients) replayer_end(&load->replayer);
    else if (load->paced) pacer_end(&load->pacer);
    receiver_abandon_retries(&load->receiver);
    if (load->plan->options.sentinel.count) note_sentinel_silence(load);
    if (load->plan->inquiry) connection_close(&load->discovery.connection);
    for (struct connection *connection = load->clients.connections->first; connection; connection = connection->next) {
        if (connection->role != &load->role) continue;
        struct pipeline *pipeline = (struct pipeline *)connection;
        /* One that is half open would count the pause before the next burst as its time to connect, or time out. */
        if (connection->state == CONNECTION_READY && pipeline->head == pipeline->tail && !connection->out.length)
            continue;
        receiver_abandon(&load->receiver, pipeline, pipeline_waits(pipeline) ? COUNT_WAITING : COUNT_UNANSWERED);
        pipeline_close(pipeline);
        pipeline_hold_client(pipeline, !load->plan->options.cluster);
    }
    if (!load->gap_since) return;
    load->window->details.ended_in_gap = true;
    end_gap(load);
}
