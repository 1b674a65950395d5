#include "worker/audience.h"

#include <stdlib.h>

#include "base/memory.h"
#include "delivery/pubsub.h"

/* Pub/sub is awaited for as long as messages keep coming, which a stranger's could do for ever. */
#define LONGEST_DRAIN (30 * SECOND)
/* Nothing tells how many messages without stamps are to come. */
#define UNTIMED_DRAIN (20 * MILLISECOND)
#define LAST_REPLIES (250 * MILLISECOND)

static bool reads_streams(const struct audience *audience) {
    return audience->inbox.channels->delivery == DELIVERY_STREAM;
}

/* For one whose connection is closed. */
static void count_drop(struct audience *audience, struct subscriber *subscriber) {
    const struct options *options = &audience->plan->options;
    uint64_t now = clock_now();
    if (!subscriber->dropped_at) {
        subscriber->dropped_at = now;
        window_count(audience->inbox.window, COUNT_DROPPED, 1);
    }
    if (options->reconnect) connection_wait(&subscriber->connection, now + options->reconnect_delay);
}

static void on_failed(void *state, struct connection *connection, enum fault fault, const struct failure *cause) {
    struct audience *audience = state;
    struct subscriber *subscriber = (struct subscriber *)connection;
    struct window *window = audience->inbox.window;
    bool was_ready = subscriber->greeted && !subscriber->unconfirmed;
    audience->joining -= subscriber->unconfirmed > 0;
    subscriber->unconfirmed = 0;
    subscriber->greeted = false;
    stream_abandon(subscriber);
    connection_close(connection);
    if (fault == FAULT_PROTOCOL || (!window->slice && !was_ready)) {
        struct failure located = *cause;
        failure_locate(&located, reads_streams(audience) ? "a consumer" : "a subscriber");
        connection_fail_loop(connection, &located);
        return;
    }
    if (!window->slice) return; /* it is opened again before the next window */
    count_drop(audience, subscriber);
}

static void fail_on_reply(struct audience *audience, struct connection *connection) {
    const char *error = connection->scanner.reply.error;
    struct failure cause;
    if (strstr(error, "max number of clients"))
        failure_set(&cause, "%s; lower --subscribers or --consumers, or raise the server's maxclients", error);
    else if (text_starts_with(error, "MOVED") && !audience->plan->options.cluster)
        failure_set(&cause, "%s; the server is a node of a cluster: add --cluster", error);
    else if (text_starts_with(error, "NOAUTH")) failure_set(&cause, "%s; give the password with -a", error);
    else
        failure_set(&cause, "the server refused it: %.120s; check that it has this feature, and this user may use it",
                    error);
    bool retries = audience->plan->options.reconnect && audience->inbox.window->running;
    on_failed(audience, connection, retries ? FAULT_LOST : FAULT_PROTOCOL, &cause);
}

static void on_received(void *state, struct connection *connection, const char *at, const char *end) {
    struct audience *audience = state;
    struct subscriber *subscriber = (struct subscriber *)connection;
    const struct reply *reply = &connection->scanner.reply;
    while (subscriber->unconfirmed || !subscriber->greeted) {
        if (!subscriber_scan(subscriber, &at, end)) return;
        if (reply->kind == REPLY_ERROR && !text_starts_with(reply->error, "BUSYGROUP")) {
            fail_on_reply(audience, connection);
            return;
        }
        if (!subscriber->greeted || --subscriber->unconfirmed) continue;
        audience->joining--;
        subscriber->has_joined = true;
    }
    if (!reads_streams(audience)) pubsub_receive(&audience->inbox, subscriber, at, end);
    else if (!stream_receive(&audience->streams, subscriber, at, end)) fail_on_reply(audience, connection);
}

static void on_proceed(void *state, struct connection *connection) {
    struct audience *audience = state;
    struct subscriber *subscriber = (struct subscriber *)connection;
    if (!subscriber->greeted) {
        uint64_t timeout = audience->role.open_timeout;
        subscriber->greeted = true;
        subscriber->unconfirmed = (reads_streams(audience) ? stream_greet : pubsub_greet)(&audience->inbox, subscriber);
        audience->joining++;
        connection_set_deadline(connection, timeout ? clock_now() + timeout : NEVER);
    } else if (reads_streams(audience) && !subscriber->unconfirmed) {
        stream_proceed(&audience->streams, subscriber);
    }
    if (connection->out.length) connection_write(connection);
}

static void on_swept(void *state, struct connection *connection) {
    struct audience *audience = state;
    struct subscriber *subscriber = (struct subscriber *)connection;
    if (connection->state == CONNECTION_WAITING) {
        connection_close(connection);
        audience_connect(audience, subscriber);
    } else if (!subscriber->unconfirmed) {
        on_proceed(audience, connection);
    } else if (connection->set->loop->now < connection->deadline) {
        connection_set_deadline(connection, connection->deadline);
    } else {
        on_failed(audience, connection, FAULT_TIMEOUT,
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

void audience_init(struct audience *audience, const struct plan *plan, const struct test *test,
                   struct connections *connections, struct window *window, struct share share) {
    const struct options *options = &plan->options;
    const struct channels *channels = &test->channels;
    audience->plan = plan;
    audience->connections = connections;
    audience->primary_moves = connections->topology->primary_moves;
    audience->role =
        (struct role){audience, options->connect_timeout, NULL, on_received, on_proceed, on_swept, on_failed};
    audience->inbox =
        (struct inbox){options, channels, window, plan->stamping,
                       .since = channels->delivery == DELIVERY_STREAM ? clock_now() + plan->stamping.clock_shift : 0};
    audience->streams.inbox = &audience->inbox;
    size_t count = 0;
    for (uint64_t number = 0; number < channels->subscribers; number++)
        count += is_own(channels, options, share, number);
    audience->end = audience->first = memory_new(count, sizeof *audience->first);
    for (uint64_t number = 0; number < channels->subscribers; number++) {
        if (!is_own(channels, options, share, number)) continue;
        struct subscriber *subscriber = audience->end++;
        subscriber->number = number;
        if (channels->delivery == DELIVERY_PUBSUB)
            subscriber->next_sequences = memory_new(options->clients, sizeof *subscriber->next_sequences);
        connections_add(connections, &subscriber->connection, &audience->role, 0);
    }
}

void audience_free(struct audience *audience) {
    for (struct subscriber *subscriber = audience->first; subscriber < audience->end; subscriber++) {
        free(subscriber->next_sequences);
        buffer_free(&subscriber->reply);
        buffer_free(&subscriber->ids);
        buffer_free(&subscriber->read_command);
        buffer_free(&subscriber->ack_command);
    }
    free(audience->first);
    streams_forget_entries(&audience->streams);
}

/* A stream or a shard channel is on the node of its slot. Other subscribers are spread over the primaries. */
static uint16_t choose_node(const struct audience *audience, const struct subscriber *subscriber) {
    const struct plan *plan = audience->plan;
    const struct channels *channels = audience->inbox.channels;
    struct buffer key = {0};
    if (reads_streams(audience) || plan->options.delivery.mode == SUBSCRIBE_SHARD || !plan->tag_count)
        channels_write_name(channels, channels_nth(channels, subscriber->number, 0), &key);
    else
        for (int i = 0; i < TAG_LETTERS; i++)
            buffer_printf(&key, "%c", (char)(plan->tags[subscriber->number % plan->tag_count] >> 8 * i));
    uint16_t node = audience->connections->topology->owner[slot_of(span_of_buffer(&key))];
    buffer_free(&key);
    return node;
}

void audience_connect(struct audience *audience, struct subscriber *subscriber) {
    if (subscriber->connection.state > CONNECTION_WAITING) return;
    subscriber->connection.node = choose_node(audience, subscriber);
    connection_open(&subscriber->connection, &audience->plan->later_setup);
}

static void set_consumers(struct audience *audience, bool reads, bool works) {
    if (!reads_streams(audience)) return;
    audience->streams.reads = reads;
    audience->streams.works = works;
    for (struct subscriber *consumer = audience->first; consumer < audience->end; consumer++)
        if (consumer->connection.state == CONNECTION_READY) on_proceed(audience, &consumer->connection);
}

void audience_begin(struct audience *audience, const struct order *order) {
    audience->postings = order->postings;
    audience->warms_up = order->warms_up;
    audience->inbox.stamping.mark = audience->plan->stamping.mark | order->warms_up;
    audience->inbox.delivered = audience->reported = audience->all_published = audience->closes_by = 0;
    for (struct subscriber *subscriber = audience->first; subscriber < audience->end; subscriber++) {
        subscriber->received = subscriber->dropped_at = 0;
        if (subscriber->connection.state == CONNECTION_CLOSED) count_drop(audience, subscriber);
        if (subscriber->next_sequences)
            memset(subscriber->next_sequences, 0, audience->plan->options.clients * sizeof *subscriber->next_sequences);
    }
    streams_forget_entries(&audience->streams);
    set_consumers(audience, true, true);
}

void audience_follow_primary(struct audience *audience) {
    audience->primary_moves = audience->connections->topology->primary_moves;
    for (struct subscriber *subscriber = audience->first; subscriber < audience->end; subscriber++) {
        on_failed(audience, &subscriber->connection, FAULT_LOST, &(struct failure){"its server is no longer primary"});
        connection_wait(&subscriber->connection, audience->connections->loop->now);
    }
}

void audience_await_rest(struct audience *audience) {
    atomic_fetch_sub(&audience->postings->publishing_threads, 1);
    /* The measurement should not begin with the warm-up's backlog. */
    if (audience->warms_up) set_consumers(audience, true, false);
}

static bool all_have_arrived(const struct audience *audience) {
    return channels_are_timed(audience->inbox.channels) && audience->plan->options.parts == 1 &&
           atomic_load(&audience->postings->delivered) >= atomic_load(&audience->postings->expected);
}

/* Consumers that are behind would need as long again as the test, so what they have not read by --drain stays. */
static uint64_t patience_ends(const struct audience *audience) {
    uint64_t drain = audience->plan->options.drain, since = audience->all_published;
    if (!channels_are_timed(audience->inbox.channels)) return since + clock_earlier(drain, UNTIMED_DRAIN);
    if (reads_streams(audience) && !audience->warms_up) return since + drain;
    uint64_t last = audience->inbox.last_delivery > since ? audience->inbox.last_delivery : since;
    return clock_earlier(last, since + LONGEST_DRAIN) + drain;
}

/* The server counts an entry as read once it has answered, so those replies must be counted here too. */
static bool awaits_replies(const struct audience *audience) {
    bool more_may_come = !all_have_arrived(audience);
    for (const struct subscriber *consumer = audience->first; consumer < audience->end; consumer++)
        if (consumer->acks || (consumer->reading && more_may_come)) return true;
    return false;
}

bool audience_is_done(struct audience *audience, bool halted, uint64_t *wake) {
    struct window *window = audience->inbox.window;
    uint64_t now = window->loop->now;
    atomic_fetch_add(&audience->postings->delivered, audience->inbox.delivered - audience->reported);
    audience->reported = audience->inbox.delivered;
    *wake = now + MILLISECOND; /* other threads do not wake this one */
    if (failure_is_set(&window->loop->failure)) return true;
    if (atomic_load(&audience->postings->publishing_threads)) {
        if (now >= window->slice_end && now < window->deadline) window_next_slice(window);
        return false;
    }
    if (!audience->all_published) {
        audience->all_published = now;
        audience->in_time = audience->inbox.delivered;
    }
    if (!audience->closes_by) {
        bool overdue = halted && now >= audience->all_published + audience->plan->options.drain;
        if (!all_have_arrived(audience) && now < patience_ends(audience) && !overdue) return false;
        audience->closes_by = now + LAST_REPLIES;
        set_consumers(audience, false, false);
    }
    return now >= audience->closes_by || !awaits_replies(audience);
}

static void note_drop(struct audience *audience, const struct subscriber *subscriber) {
    const struct channels *channels = audience->inbox.channels;
    struct window *window = audience->inbox.window;
    struct drop drop = {subscriber->number, window_time(window, subscriber->dropped_at), subscriber->received, UNSET};
    if (channels->delivery == DELIVERY_PUBSUB && audience->plan->options.parts == 1) {
        uint64_t published = 0;
        for (uint64_t i = 0; i < channels->each; i++)
            published += atomic_load(&audience->postings->published[channels_nth(channels, subscriber->number, i)]);
        drop.missed = published > drop.received ? published - drop.received : 0;
    }
    details_note_drop(&window->details, drop);
}

void audience_end(struct audience *audience) {
    if (audience->all_published)
        window_count(audience->inbox.window, COUNT_DRAINED, audience->inbox.delivered - audience->in_time);
    if (!audience->warms_up) audience->inbox.since = clock_now() + audience->inbox.stamping.clock_shift;
    for (const struct subscriber *subscriber = audience->first; subscriber < audience->end; subscriber++)
        if (subscriber->dropped_at) note_drop(audience, subscriber);
}
