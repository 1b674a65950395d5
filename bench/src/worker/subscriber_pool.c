#include "worker/subscriber_pool.h"

#include <stdlib.h>

#include "base/memory.h"
#include "delivery/pubsub.h"

/* Pub/sub is awaited for as long as messages keep coming, which a stranger's could do for ever. */
#define LONGEST_DRAIN (30 * SECOND)
/* Nothing tells how many messages without stamps are to come. */
#define UNTIMED_DRAIN (20 * MILLISECOND)
#define LAST_REPLIES (250 * MILLISECOND)

static bool reads_streams(const struct subscriber_pool *pool) {
    return pool->inbox.channels->delivery == DELIVERY_STREAM;
}

/* For one whose connection is closed. */
static void count_drop(struct subscriber_pool *pool, struct subscriber *subscriber) {
    const struct options *options = &pool->plan->options;
    uint64_t now = clock_now();
    if (!subscriber->dropped_at) {
        subscriber->dropped_at = now;
        window_count(pool->inbox.window, COUNT_DROPPED, 1);
    }
    if (options->reconnect) connection_wait(&subscriber->connection, now + options->reconnect_delay);
}

static void on_failed(void *state, struct connection *connection, enum fault fault, const struct failure *cause) {
    struct subscriber_pool *pool = state;
    struct subscriber *subscriber = (struct subscriber *)connection;
    struct window *window = pool->inbox.window;
    bool was_ready = subscriber->greeted && !subscriber->unconfirmed;
    pool->joining -= subscriber->unconfirmed > 0;
    subscriber->unconfirmed = 0;
    subscriber->greeted = false;
    stream_abandon(subscriber);
    connection_close(connection);
    if (fault == FAULT_PROTOCOL || (!window->slice && !was_ready)) {
        struct failure located = *cause;
        failure_locate(&located, reads_streams(pool) ? "a consumer" : "a subscriber");
        connection_fail_loop(connection, &located);
        return;
    }
    if (!window->slice) return; /* it is opened again before the next window */
    count_drop(pool, subscriber);
}

static void fail_on_reply(struct subscriber_pool *pool, struct connection *connection) {
    const char *error = connection->scanner.reply.error;
    struct failure cause;
    if (strstr(error, "max number of clients"))
        failure_set(&cause, "%s; lower --subscribers or --consumers, or raise the server's maxclients", error);
    else if (text_starts_with(error, "MOVED") && !pool->plan->options.cluster)
        failure_set(&cause, "%s; the server is a node of a cluster: add --cluster", error);
    else if (text_starts_with(error, "NOAUTH")) failure_set(&cause, "%s; give the password with -a", error);
    else
        failure_set(&cause, "the server refused it: %.120s; check that it has this feature, and this user may use it",
                    error);
    bool retries = pool->plan->options.reconnect && pool->inbox.window->running;
    on_failed(pool, connection, retries ? FAULT_LOST : FAULT_PROTOCOL, &cause);
}

static void on_received(void *state, struct connection *connection, const char *at, const char *end) {
    struct subscriber_pool *pool = state;
    struct subscriber *subscriber = (struct subscriber *)connection;
    const struct reply *reply = &connection->scanner.reply;
    while (subscriber->unconfirmed || !subscriber->greeted) {
        if (!subscriber_scan(subscriber, &at, end)) return;
        if (reply->kind == REPLY_ERROR && !text_starts_with(reply->error, "BUSYGROUP")) {
            fail_on_reply(pool, connection);
            return;
        }
        if (!subscriber->greeted || --subscriber->unconfirmed) continue;
        pool->joining--;
        subscriber->has_joined = true;
    }
    if (!reads_streams(pool)) pubsub_receive(&pool->inbox, subscriber, at, end);
    else if (!stream_receive(&pool->streams, subscriber, at, end)) fail_on_reply(pool, connection);
}

static void on_proceed(void *state, struct connection *connection) {
    struct subscriber_pool *pool = state;
    struct subscriber *subscriber = (struct subscriber *)connection;
    if (!subscriber->greeted) {
        uint64_t timeout = pool->role.open_timeout;
        subscriber->greeted = true;
        subscriber->unconfirmed = (reads_streams(pool) ? stream_greet : pubsub_greet)(&pool->inbox, subscriber);
        pool->joining++;
        connection_set_deadline(connection, timeout ? clock_now() + timeout : NEVER);
    } else if (reads_streams(pool) && !subscriber->unconfirmed) {
        stream_proceed(&pool->streams, subscriber);
    }
    if (connection->out.length) connection_write(connection);
}

static void on_swept(void *state, struct connection *connection) {
    struct subscriber_pool *pool = state;
    struct subscriber *subscriber = (struct subscriber *)connection;
    if (connection->state == CONNECTION_WAITING) {
        connection_close(connection);
        subscriber_pool_connect(pool, subscriber);
    } else if (!subscriber->unconfirmed) {
        on_proceed(pool, connection);
    } else if (connection->set->loop->now < connection->deadline) {
        connection_set_deadline(connection, connection->deadline);
    } else {
        on_failed(pool, connection, FAULT_TIMEOUT,
                  &(struct failure){"timed out while subscribing; check that the server is alive and speaks TLS only "
                                    "with --tls, or raise --connect-timeout"});
    }
}

/* A stream's consumers share a thread, which so sees every repeat. */
static bool is_own(const struct channels *channels, const struct options *options, struct share share,
                   uint64_t number) {
    if (channels->delivery != DELIVERY_STREAM) return number % share.threads == share.thread;
    return number % options->parts == options->part &&
           channels_nth(channels, number, 0) / options->parts % options->threads == share.thread / options->parts;
}

void subscriber_pool_init(struct subscriber_pool *pool, const struct plan *plan, const struct test *test,
                          struct connections *connections, struct window *window, struct share share) {
    const struct options *options = &plan->options;
    const struct channels *channels = &test->channels;
    pool->plan = plan;
    pool->connections = connections;
    pool->primary_moves = connections->topology->primary_moves;
    pool->role = (struct role){pool, options->connect_timeout, NULL, on_received, on_proceed, on_swept, on_failed};
    pool->inbox =
        (struct inbox){options, channels, window, plan->stamping,
                       .since = channels->delivery == DELIVERY_STREAM ? clock_now() + plan->stamping.clock_shift : 0};
    pool->streams.inbox = &pool->inbox;
    size_t count = 0;
    for (uint64_t number = 0; number < channels->subscribers; number++)
        count += is_own(channels, options, share, number);
    pool->end = pool->first = memory_new(count, sizeof *pool->first);
    for (uint64_t number = 0; number < channels->subscribers; number++) {
        if (!is_own(channels, options, share, number)) continue;
        struct subscriber *subscriber = pool->end++;
        subscriber->number = number;
        if (channels->delivery == DELIVERY_PUBSUB)
            subscriber->next_sequences = memory_new(options->clients, sizeof *subscriber->next_sequences);
        connections_add(connections, &subscriber->connection, &pool->role, 0);
    }
}

void subscriber_pool_free(struct subscriber_pool *pool) {
    for (struct subscriber *subscriber = pool->first; subscriber < pool->end; subscriber++) {
        free(subscriber->next_sequences);
        buffer_free(&subscriber->reply);
        buffer_free(&subscriber->ids);
        buffer_free(&subscriber->read_command);
        buffer_free(&subscriber->ack_command);
    }
    free(pool->first);
    streams_forget_entries(&pool->streams);
}

/* A stream or a shard channel is on the node of its slot. Other subscribers are spread over the primaries. */
static uint16_t choose_node(const struct subscriber_pool *pool, const struct subscriber *subscriber) {
    const struct plan *plan = pool->plan;
    const struct channels *channels = pool->inbox.channels;
    struct buffer key = {0};
    if (reads_streams(pool) || plan->options.delivery.mode == SUBSCRIBE_SHARD || !plan->tag_count)
        channels_write_name(channels, channels_nth(channels, subscriber->number, 0), &key);
    else
        for (int i = 0; i < TAG_LETTERS; i++)
            buffer_printf(&key, "%c", (char)(plan->tags[subscriber->number % plan->tag_count] >> 8 * i));
    uint16_t node = pool->connections->topology->owner[slot_of(span_of_buffer(&key))];
    buffer_free(&key);
    return node;
}

void subscriber_pool_connect(struct subscriber_pool *pool, struct subscriber *subscriber) {
    if (subscriber->connection.state > CONNECTION_WAITING) return;
    subscriber->connection.node = choose_node(pool, subscriber);
    connection_open(&subscriber->connection, &pool->plan->later_setup);
}

static void set_consumers(struct subscriber_pool *pool, bool reads, bool works) {
    if (!reads_streams(pool)) return;
    pool->streams.reads = reads;
    pool->streams.works = works;
    for (struct subscriber *consumer = pool->first; consumer < pool->end; consumer++)
        if (consumer->connection.state == CONNECTION_READY) on_proceed(pool, &consumer->connection);
}

void subscriber_pool_begin(struct subscriber_pool *pool, const struct order *order) {
    pool->messages = order->messages;
    pool->warms_up = order->warms_up;
    pool->inbox.stamping.mark = pool->plan->stamping.mark | order->warms_up;
    pool->inbox.delivered = pool->reported = pool->all_published = pool->closes_by = 0;
    for (struct subscriber *subscriber = pool->first; subscriber < pool->end; subscriber++) {
        subscriber->received = subscriber->dropped_at = 0;
        if (subscriber->connection.state == CONNECTION_CLOSED) count_drop(pool, subscriber);
        if (subscriber->next_sequences)
            memset(subscriber->next_sequences, 0, pool->plan->options.clients * sizeof *subscriber->next_sequences);
    }
    streams_forget_entries(&pool->streams);
    set_consumers(pool, true, true);
}

void subscriber_pool_follow_primary(struct subscriber_pool *pool) {
    pool->primary_moves = pool->connections->topology->primary_moves;
    for (struct subscriber *subscriber = pool->first; subscriber < pool->end; subscriber++) {
        on_failed(pool, &subscriber->connection, FAULT_LOST, &(struct failure){"its server is no longer primary"});
        connection_wait(&subscriber->connection, pool->connections->loop->now);
    }
}

void subscriber_pool_await_rest(struct subscriber_pool *pool) {
    atomic_fetch_sub(&pool->messages->publishing_threads, 1);
    /* The measurement should not begin with the warm-up's backlog. */
    if (pool->warms_up) set_consumers(pool, true, false);
}

static bool all_have_arrived(const struct subscriber_pool *pool) {
    return channels_are_timed(pool->inbox.channels) && pool->plan->options.parts == 1 &&
           atomic_load(&pool->messages->delivered) >= atomic_load(&pool->messages->expected);
}

/* Consumers that are behind would need as long again as the test, so what they have not read by --drain stays. */
static uint64_t patience_ends(const struct subscriber_pool *pool) {
    uint64_t drain = pool->plan->options.drain, since = pool->all_published;
    if (!channels_are_timed(pool->inbox.channels)) return since + clock_earlier(drain, UNTIMED_DRAIN);
    if (reads_streams(pool) && !pool->warms_up) return since + drain;
    uint64_t last = pool->inbox.last_delivery > since ? pool->inbox.last_delivery : since;
    return clock_earlier(last, since + LONGEST_DRAIN) + drain;
}

/* The server counts an entry as read once it has answered, so those replies must be counted here too. */
static bool awaits_replies(const struct subscriber_pool *pool) {
    bool more_may_come = !all_have_arrived(pool);
    for (const struct subscriber *consumer = pool->first; consumer < pool->end; consumer++)
        if (consumer->acks || (consumer->reading && more_may_come)) return true;
    return false;
}

bool subscriber_pool_is_done(struct subscriber_pool *pool, bool halted, uint64_t *wake) {
    struct window *window = pool->inbox.window;
    uint64_t now = window->loop->now;
    atomic_fetch_add(&pool->messages->delivered, pool->inbox.delivered - pool->reported);
    pool->reported = pool->inbox.delivered;
    *wake = now + MILLISECOND; /* other threads do not wake this one */
    if (failure_is_set(&window->loop->failure)) return true;
    if (atomic_load(&pool->messages->publishing_threads)) {
        if (now >= window->slice_end && now < window->deadline) window_next_slice(window);
        return false;
    }
    if (!pool->all_published) {
        pool->all_published = now;
        pool->in_time = pool->inbox.delivered;
    }
    if (!pool->closes_by) {
        bool overdue = halted && now >= pool->all_published + pool->plan->options.drain;
        if (!all_have_arrived(pool) && now < patience_ends(pool) && !overdue) return false;
        pool->closes_by = now + LAST_REPLIES;
        set_consumers(pool, false, false);
    }
    return now >= pool->closes_by || !awaits_replies(pool);
}

static void note_drop(struct subscriber_pool *pool, const struct subscriber *subscriber) {
    const struct channels *channels = pool->inbox.channels;
    struct window *window = pool->inbox.window;
    struct drop drop = {subscriber->number, window_time(window, subscriber->dropped_at), subscriber->received, UNSET};
    if (channels->delivery == DELIVERY_PUBSUB && pool->plan->options.parts == 1) {
        uint64_t published = 0;
        for (uint64_t i = 0; i < channels->each; i++)
            published += atomic_load(&pool->messages->published[channels_nth(channels, subscriber->number, i)]);
        drop.missed = published > drop.received ? published - drop.received : 0;
    }
    details_note_drop(&window->details, drop);
}

void subscriber_pool_end(struct subscriber_pool *pool) {
    if (pool->all_published) window_count(pool->inbox.window, COUNT_DRAINED, pool->inbox.delivered - pool->in_time);
    if (!pool->warms_up) pool->inbox.since = clock_now() + pool->inbox.stamping.clock_shift;
    for (const struct subscriber *subscriber = pool->first; subscriber < pool->end; subscriber++)
        if (subscriber->dropped_at) note_drop(pool, subscriber);
}
