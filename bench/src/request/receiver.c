#include "request/receiver.h"

/* One reply's share of the counts. */
struct outcome {
    enum count kind;
    uint64_t hits, misses;
};

/* Replies of one read that were also written together have one latency, and are recorded in one go. */
struct batch {
    uint64_t since, size;
};

static void record_batch(struct receiver *receiver, struct batch *batch) {
    if (!batch->size) return;
    struct slice *slice = receiver->window->slice;
    histogram_record(slice->tally.latency, receiver->window->loop->now - batch->since, batch->size);
    slice->tally.counts[COUNT_OPS] += batch->size;
    slice->ops_by_millisecond[(receiver->window->last_activity - receiver->window->slice_start) / MILLISECOND] +=
        batch->size;
    batch->size = 0;
}

static inline void add_to_batch(struct receiver *receiver, struct batch *batch, uint64_t since, uint64_t size) {
    if (since != batch->since) record_batch(receiver, batch);
    batch->since = since;
    batch->size += size;
}

/* The SET after a miss was never due: it is timed from its write. */
static inline uint64_t timed_from(const struct receiver *receiver, const struct request *request) {
    const struct active_job *active = request->active;
    const struct job *job = active->job;
    if (!receiver->paced || request->step >= job->steps + job->step_count) return request->written;
    return job->stepwise && request->step > job->steps ? request->written - active->lateness : active->began;
}

static inline void add_outcome(struct tally *tally, struct outcome outcome, uint64_t latency) {
    tally->counts[outcome.kind]++;
    tally->counts[COUNT_HITS] += outcome.hits;
    tally->counts[COUNT_MISSES] += outcome.misses;
    if (outcome.kind != COUNT_ERRORS) histogram_record(histogram_needed(&tally->latency), latency, 1);
}

static inline void count_in_detail(struct receiver *receiver, const struct pipeline *pipeline,
                                   const struct request *request, struct outcome outcome) {
    struct details *details = &receiver->window->details;
    uint64_t since = timed_from(receiver, request), latency = clock_between(since, receiver->window->loop->now);
    if (receiver->test->commands.count > 1)
        add_outcome(details_command(details, request->step->command), outcome, latency);
    if (!receiver->detailed) return;
    uint64_t from_write = clock_between(request->written, receiver->window->loop->now);
    if (receiver->options->cluster) {
        struct node_tally *node = details_node(details, receiver->router->topology, pipeline->connection.node);
        add_outcome(&node->tally, outcome, latency);
        if (request->step->reads_only && outcome.kind == COUNT_OPS)
            router_note_read(receiver->router, pipeline->connection.node, from_write);
        if (receiver->paced && outcome.kind != COUNT_ERRORS)
            histogram_record(histogram_needed(&node->from_write), from_write, 1);
    }
    if (!receiver->paced && request->step == request->active->job->steps) request->active->began = since;
    if (receiver->paced && outcome.kind != COUNT_ERRORS) {
        details_time(details, TIMING_FROM_WRITE, from_write);
        if (request->step == request->active->job->steps)
            details_time(details, TIMING_SEND_DELAY, clock_between(since, request->written));
    }
}

static inline void release_request(struct receiver *receiver, struct client *client, struct active_job *active) {
    if (--active->waiting) return;
    if (!active->failed) {
        window_count(receiver->window, COUNT_JOBS, 1);
        if (receiver->test->has_sequences)
            details_time(&receiver->window->details, TIMING_JOB,
                         receiver->window->loop->now - active->began + active->waited);
    }
    active->waited = 0;
    active->next_free = receiver->clients->free_jobs;
    receiver->clients->free_jobs = active;
    client->in_flight--;
    receiver->clients->in_flight--;
}

/* A simple string is neither a hit nor a miss: inside MULTI, a lookup is only QUEUED. */
static inline struct outcome classify_scalar(const struct step *step, enum reply_kind kind) {
    bool looks_up = step->lookup == LOOKUP_ONE;
    return (struct outcome){COUNT_OPS, looks_up & (kind == REPLY_STRING), looks_up & (kind == REPLY_NULL)};
}

static struct outcome classify(const struct step *step, const struct reply *reply) {
    if (reply->kind == REPLY_ERROR || (step->is_exec && reply->holds_error))
        return (struct outcome){.kind = COUNT_ERRORS};
    if (reply->kind != REPLY_AGGREGATE && reply->kind != REPLY_NUMBER) return classify_scalar(step, reply->kind);
    bool found = reply->kind == REPLY_NUMBER || reply->elements > 0;
    if (step->lookup == LOOKUP_ONE) return (struct outcome){COUNT_OPS, found, !found};
    if (step->lookup == LOOKUP_EACH) return (struct outcome){COUNT_OPS, reply->elements - reply->nulls, reply->nulls};
    uint64_t lookups = found ? step->queued_lookups : 0;
    return (struct outcome){COUNT_OPS, (uint64_t)__builtin_popcountll(lookups & ~reply->empty),
                            (uint64_t)__builtin_popcountll(lookups & reply->empty)};
}

static bool wait_fell_short(const struct receiver *receiver, const struct active_job *active, const struct step *step,
                            const struct reply *reply) {
    const struct pattern *argument = &step->key;
    char digits[2 * DECIMAL_DIGITS];
    uint64_t wanted;
    if (reply->kind != REPLY_NUMBER || argument->max_size > sizeof digits) return false;
    char *end = pattern_write(argument, receiver->sender->source.values, active->numbers, digits);
    return parse_digits((struct span){digits, (size_t)(end - digits)}, &wanted) && (uint64_t)reply->number < wanted;
}

static void expect_message(struct receiver *receiver, const struct active_job *active) {
    const struct channels *channels = &receiver->test->channels;
    uint64_t channel = active->numbers[0] - channels->first, copies = channels_copies(channels, channel);
    window_count(receiver->window, COUNT_EXPECTED, copies);
    message_counts_add(receiver->messages, channel, copies);
}

/* For a reply that is no error. Not inlined, so that other replies do not pay for its registers. */
__attribute__((noinline, cold)) static void use_reply(struct receiver *receiver, struct pipeline *pipeline,
                                                      const struct active_job *active, const struct step *step) {
    if (active->job->stamp) {
        expect_message(receiver, active);
        return;
    }
    const struct reply *reply = &pipeline->connection.scanner.reply;
    const struct job *job = active->job;
    struct window *window = receiver->window;
    if (step->returns_cursor) {
        struct job_position *position = &pipeline->client->positions[job - receiver->test->jobs];
        position->cursor = ++position->calls == receiver->options->scan_limit ? 0 : reply->cursor;
        if (!position->cursor) position->calls = 0;
    }
    if (step->is_wait && wait_fell_short(receiver, active, step, reply)) window_count(window, COUNT_SHORT_WAITS, 1);
    else if (job->numbers_writes && !active->failed && step == &job->steps[job->step_count - 1])
        ledger_acknowledge(&receiver->ledger, active->numbers[NUMBER_OF_WRITE], window_time(window, window->loop->now));
}

/* An operation, but no latency: nothing tells how much of its time the server had no data. What stood behind it on
 * the connection is timed from now. */
__attribute__((noinline)) static void count_wait(struct receiver *receiver, struct pipeline *pipeline,
                                                 const struct request *request) {
    struct window *window = receiver->window;
    struct details *details = &window->details;
    uint64_t now = window->last_reply = window->loop->now;
    uint64_t wait = clock_between(request->written, now);
    details_time(details, TIMING_WAIT, wait);
    window_count(window, COUNT_OPS, 1);
    window->slice->ops_by_millisecond[(window->last_activity - window->slice_start) / MILLISECOND]++;
    if (receiver->test->commands.count > 1)
        add_outcome(details_command(details, request->step->command), (struct outcome){.kind = COUNT_OPS}, wait);
    if (receiver->options->cluster)
        details_node(details, receiver->router->topology, pipeline->connection.node)->tally.counts[COUNT_OPS]++;
    if (!receiver->paced && request->step == request->active->job->steps) request->active->began = request->written;
    request->active->waited += now - request->active->began;
    request->active->began = now;
    for (size_t i = pipeline->head; i != pipeline->stamped; i++) {
        struct request *behind = &pipeline->requests[i & (pipeline->ring_size - 1)];
        behind->written = behind->active->began = now;
    }
}

static void count_reply(struct receiver *receiver, struct pipeline *pipeline, const struct request *request,
                        struct batch *batch) {
    const struct reply *reply = &pipeline->connection.scanner.reply;
    const struct step *step = request->step;
    struct active_job *active = request->active;
    const struct job *job = active->job;
    struct outcome outcome = classify(step, reply);
    if (step->blocks && outcome.kind == COUNT_OPS) {
        count_wait(receiver, pipeline, request);
        return;
    }
    if (outcome.kind == COUNT_ERRORS && retrier_take(&receiver->retrier, pipeline, request, reply->error)) return;
    count_in_detail(receiver, pipeline, request, outcome);
    if (outcome.kind == COUNT_ERRORS) {
        active->failed = true;
        receiver->ledger.refused += step == job->steps;
        window_count(receiver->window, COUNT_ERRORS, 1);
        details_note_error(&receiver->window->details, reply->error, 1);
        failure_log_add(receiver->failure_log, receiver->sender, request, reply->error);
        return;
    }
    window_count(receiver->window, COUNT_HITS, outcome.hits);
    window_count(receiver->window, COUNT_MISSES, outcome.misses);
    add_to_batch(receiver, batch, timed_from(receiver, request), 1);
    if (step->reply_matters) use_reply(receiver, pipeline, active, step);
    if (job->refills_on_miss && outcome.misses) sender_refill(receiver->sender, pipeline, active, step + 1);
}

/* Whether the reply just scanned is a redirect, or belongs to a transaction that met one: then it is not to be
 * counted, and the request goes out again. */
static bool follow_redirect(struct receiver *receiver, struct pipeline *pipeline, const struct request *request) {
    struct active_job *active = request->active;
    if (!pipeline->redirect.from) {
        if (pipeline->connection.scanner.reply.kind != REPLY_ERROR ||
            active->redirects >= LIMIT_REDIRECTS + active->job->step_count ||
            !router_take_redirect(receiver->router, pipeline))
            return false;
        pipeline->redirect.from = request->step;
        active->redirects++;
        window_count(receiver->window, COUNT_REDIRECTS, 1);
        window_count(receiver->window, COUNT_ASKS, pipeline->redirect.asking);
        if (receiver->window->by_command) {
            uint64_t *counts = details_command(&receiver->window->details, request->step->command)->counts;
            counts[COUNT_REDIRECTS]++;
            counts[COUNT_ASKS] += pipeline->redirect.asking;
        }
        details_node(&receiver->window->details, receiver->router->topology, pipeline->connection.node)
            ->tally.counts[COUNT_REDIRECTS]++;
    }
    if (request->step == &active->job->steps[request->step->unit_last])
        sender_redirect(receiver->sender, pipeline, request);
    return true;
}

/* Scans as connection_next_reply() does, and counts the bytes for the oldest request's command. */
__attribute__((noinline)) static bool weigh_reply(struct receiver *receiver, struct pipeline *pipeline, const char **at,
                                                  const char *end) {
    const char *from = *at;
    bool whole = connection_next_reply(&pipeline->connection, at, end);
    if (pipeline->head == pipeline->stamped) return whole;
    const struct step *step = pipeline->requests[pipeline->head & (pipeline->ring_size - 1)].step;
    if (step)
        details_command(&receiver->window->details, step->command)->counts[COUNT_BYTES_RECEIVED] +=
            (uint64_t)(*at - from);
    return whole;
}

/* The general case: takes one reply of any kind, and returns whether to go on. */
static bool take_reply(struct receiver *receiver, struct pipeline *pipeline, const char **at, const char *end,
                       struct batch *batch) {
    const struct reply *reply = &pipeline->connection.scanner.reply;
    struct failure cause;
    if (receiver->window->by_command ? !weigh_reply(receiver, pipeline, at, end)
                                     : !connection_next_reply(&pipeline->connection, at, end))
        return false;
    if (pipeline->head == pipeline->stamped ||
        (reply->kind == REPLY_ERROR && session_setup_is_rejection(reply->error, &cause))) {
        connection_reject_reply(&pipeline->connection);
        return false;
    }
    /* A copy, since a follow-up may move the ring. */
    struct request request = pipeline->requests[pipeline->head++ & (pipeline->ring_size - 1)];
    if (request.step) {
        if (!receiver->options->cluster || !follow_redirect(receiver, pipeline, &request))
            count_reply(receiver, pipeline, &request, batch);
    } else if (reply->kind == REPLY_ERROR && !receiver->options->cluster) {
        failure_set(&cause, "SELECT was refused: %s; send the whole capture to one database with --dbnum",
                    reply->error);
        connection_fail_loop(&pipeline->connection, &cause);
    }
    const struct job *job = request.active->job;
    if (job->stepwise && request.active->waiting == 1 && request.active->steps_sent < job->step_count)
        sender_continue(receiver->sender, pipeline, &request);
    release_request(receiver, pipeline->client, request.active);
    return true;
}

/* The commonest case in one go: plain replies to jobs of one command that were written together. */
static const char *take_plain_replies(struct receiver *receiver, struct pipeline *pipeline, const char *at,
                                      const char *end, struct batch *batch) {
    const struct request *requests = pipeline->requests;
    const size_t mask = pipeline->ring_size - 1, stamped = pipeline->stamped;
    const uint64_t since = requests[pipeline->head & mask].written;
    const bool by_command = receiver->test->commands.count > 1;
    struct active_job *free_jobs = receiver->clients->free_jobs;
    uint64_t hits = 0, misses = 0;
    size_t head = pipeline->head;
    for (const char *after; head != stamped; head++, at = after) {
        const struct request *request = &requests[head & mask];
        enum reply_kind kind;
        if (!request->step || !request->step->plain || request->written != since) break;
        if (!(after = reply_skip_common(at, end, &kind))) break;
        struct outcome outcome = classify_scalar(request->step, kind);
        hits += outcome.hits;
        misses += outcome.misses;
        if (by_command)
            add_outcome(details_command(&receiver->window->details, request->step->command), outcome,
                        receiver->window->loop->now - since);
        request->active->waiting = 0;
        request->active->next_free = free_jobs;
        free_jobs = request->active;
    }
    uint64_t taken = head - pipeline->head;
    pipeline->head = head;
    pipeline->connection.has_replied |= taken > 0;
    pipeline->client->in_flight -= taken;
    receiver->clients->in_flight -= taken;
    receiver->clients->free_jobs = free_jobs;
    window_count(receiver->window, COUNT_JOBS, taken);
    window_count(receiver->window, COUNT_HITS, hits);
    window_count(receiver->window, COUNT_MISSES, misses);
    add_to_batch(receiver, batch, since, taken);
    return at;
}

bool receiver_take(struct receiver *receiver, struct pipeline *pipeline, const char *at, const char *end) {
    struct batch batch = {0};
    if (pipeline->head != pipeline->stamped && !receiver->window->lingers) window_note_activity(receiver->window);
    window_count(receiver->window, COUNT_BYTES_RECEIVED, (uint64_t)(end - at));
    uint64_t ops_before = receiver->window->slice->tally.counts[COUNT_OPS];
    while (at < end) {
        if (!receiver->detailed && !pipeline->connection.scanner.busy && pipeline->head != pipeline->stamped)
            at = take_plain_replies(receiver, pipeline, at, end, &batch);
        if (at < end && !take_reply(receiver, pipeline, &at, end, &batch)) break;
    }
    record_batch(receiver, &batch);
    return receiver->window->slice->tally.counts[COUNT_OPS] > ops_before;
}

static void count_lost(struct receiver *receiver, const struct pipeline *pipeline, const struct request *request,
                       enum count lost_as) {
    struct outcome outcome = {.kind = lost_as};
    failure_log_add(receiver->failure_log, receiver->sender, request, NULL);
    add_outcome(&receiver->window->slice->tally, outcome,
                clock_between(timed_from(receiver, request), receiver->window->loop->now));
    count_in_detail(receiver, pipeline, request, outcome);
}

void receiver_abandon_retries(struct receiver *receiver) {
    while (receiver->retrier.count) {
        const struct retry *retry = &receiver->retrier.held[--receiver->retrier.count];
        count_lost(receiver, retry->pipeline, &retry->request, COUNT_UNANSWERED);
        retry->request.active->failed = true;
        release_request(receiver, retry->pipeline->client, retry->request.active);
    }
}

void receiver_abandon(struct receiver *receiver, struct pipeline *pipeline, enum count lost_as) {
    bool waits = pipeline_waits(pipeline) && lost_as != COUNT_TIMED_OUT;
    const struct options *options = receiver->options;
    bool retries = options->retry.most && options->reconnect && receiver->window->running;
    for (; pipeline->head != pipeline->tail; pipeline->head++) {
        struct request *request = &pipeline->requests[pipeline->head & (pipeline->ring_size - 1)];
        if (!request->written) request->written = receiver->window->loop->now;
        if (retries && (!request->step || retrier_take(&receiver->retrier, pipeline, request, NULL))) {
            release_request(receiver, pipeline->client, request->active);
            continue;
        }
        if (request->step && waits) {
            window_count(receiver->window, lost_as, 1);
        } else if (request->step) {
            count_lost(receiver, pipeline, request, lost_as);
        }
        request->active->failed = true;
        release_request(receiver, pipeline->client, request->active);
    }
    pipeline->stamped = pipeline->tail;
}
