#include "collect.h"

#include "issue.h"
#include "link.h"
#include "route.h"

/* One reply's share of the counts. */
struct outcome {
    enum count kind;
    uint64_t hits, misses;
};

/* Replies of one read that were also written together have one latency, and are recorded in one go. */
struct batch {
    uint64_t since, size;
};

static void record_batch(struct worker *worker, struct batch *batch) {
    if (!batch->size) return;
    struct slice *slice = worker->slice;
    histogram_record(slice->tally.latency, worker->now - batch->since, batch->size);
    slice->tally.counts[COUNT_OPS] += batch->size;
    slice->ops_by_millisecond[(worker->now - worker->slice_start) / MILLISECOND] += batch->size;
    batch->size = 0;
}

static inline void add_to_batch(struct worker *worker, struct batch *batch, uint64_t since, uint64_t size) {
    if (since != batch->since) record_batch(worker, batch);
    batch->since = since;
    batch->size += size;
}

/* The SET after a miss was never due: it is timed from its write. */
static inline uint64_t timed_from(const struct worker *worker, const struct request *request) {
    const struct flight *flight = request->flight;
    return worker->paced && request->step < flight->job->steps + flight->job->step_count ? flight->began
                                                                                         : request->written;
}

static inline void add_outcome(struct tally *tally, struct outcome outcome, uint64_t latency) {
    tally->counts[outcome.kind]++;
    tally->counts[COUNT_HITS] += outcome.hits;
    tally->counts[COUNT_MISSES] += outcome.misses;
    if (outcome.kind != COUNT_ERRORS) histogram_record(histogram_needed(&tally->latency), latency, 1);
}

static inline void count_in_detail(struct worker *worker, const struct link *link, const struct request *request,
                                   struct outcome outcome) {
    struct findings *findings = &worker->findings;
    uint64_t since = timed_from(worker, request), latency = clock_between(since, worker->now);
    if (worker->test->commands.count > 1)
        add_outcome(findings_command(findings, request->step->command), outcome, latency);
    if (!worker->detailed) return;
    if (worker->options->cluster) add_outcome(findings_node(findings, &worker->topology, link->node), outcome, latency);
    if (!worker->paced && request->step == request->flight->job->steps) request->flight->began = since;
    if (worker->paced && outcome.kind != COUNT_ERRORS) {
        histogram_record(histogram_needed(&findings->timings[TIMING_FROM_WRITE]),
                         clock_between(request->written, worker->now), 1);
        if (request->step == request->flight->job->steps)
            histogram_record(histogram_needed(&findings->timings[TIMING_SEND_DELAY]),
                             clock_between(since, request->written), 1);
    }
}

static inline void release_request(struct worker *worker, struct client *client, struct flight *flight) {
    if (--flight->waiting) return;
    if (!flight->failed) {
        worker_count(worker, COUNT_JOBS, 1);
        if (worker->test->has_sequences)
            histogram_record(histogram_needed(&worker->findings.timings[TIMING_JOB]), worker->now - flight->began, 1);
    }
    flight->next_free = worker->free_flights;
    worker->free_flights = flight;
    client->in_flight--;
    worker->in_flight--;
}

/* A simple string is neither a hit nor a miss: inside MULTI, a lookup is only QUEUED. */
static inline struct outcome judge_scalar(const struct step *step, enum reply_kind kind) {
    bool looks_up = step->lookup == LOOKUP_ONE;
    return (struct outcome){COUNT_OPS, looks_up & (kind == REPLY_STRING), looks_up & (kind == REPLY_NULL)};
}

static struct outcome judge(const struct step *step, const struct reply *reply) {
    if (reply->kind == REPLY_ERROR || (step->is_exec && reply->holds_error))
        return (struct outcome){.kind = COUNT_ERRORS};
    if (reply->kind != REPLY_AGGREGATE && reply->kind != REPLY_NUMBER) return judge_scalar(step, reply->kind);
    bool found = reply->kind == REPLY_NUMBER || reply->elements > 0;
    if (step->lookup == LOOKUP_ONE) return (struct outcome){COUNT_OPS, found, !found};
    if (step->lookup == LOOKUP_EACH) return (struct outcome){COUNT_OPS, reply->elements - reply->nulls, reply->nulls};
    uint64_t lookups = found ? step->queued_lookups : 0;
    return (struct outcome){COUNT_OPS, (uint64_t)__builtin_popcountll(lookups & ~reply->empty),
                            (uint64_t)__builtin_popcountll(lookups & reply->empty)};
}

static void count_reply(struct worker *worker, struct link *link, const struct request *request, struct batch *batch) {
    const struct reply *reply = &link->scanner.reply;
    const struct step *step = request->step;
    struct flight *flight = request->flight;
    const struct job *job = flight->job;
    struct outcome outcome = judge(step, reply);
    count_in_detail(worker, link, request, outcome);
    if (outcome.kind == COUNT_ERRORS) {
        flight->failed = true;
        worker_count(worker, COUNT_ERRORS, 1);
        findings_note_error(&worker->findings, reply->error, 1);
        return;
    }
    worker_count(worker, COUNT_HITS, outcome.hits);
    worker_count(worker, COUNT_MISSES, outcome.misses);
    add_to_batch(worker, batch, timed_from(worker, request), 1);
    if (step->returns_cursor) link->client->places[job - worker->test->jobs].cursor = reply->cursor;
    if (job->refills_on_miss && outcome.misses) {
        struct link *to = worker->options->cluster ? route_step(worker, link->client, flight, step + 1) : link;
        issue_step(worker, to, flight, step + 1, true, 0);
    }
}

bool collect_next_reply(struct worker *worker, struct link *link, const char **at, const char *end) {
    struct reply_scanner *scanner = &link->scanner;
    char first = *at < end ? **at : '\0';
    enum scan scan;
    do scan = reply_scan(scanner, at, end);
    while (scan == SCAN_REPLY && scanner->reply.kind == REPLY_PUSH);
    if (scan == SCAN_BROKEN) {
        struct failure cause;
        if (first == '\x15' && !link->heard) failure_set(&cause, "the port speaks TLS; add --tls");
        else failure_set(&cause, "protocol error: the server sent %s; check that it speaks RESP", scanner->problem);
        worker_fail(worker, link, &cause);
    }
    link->heard |= scan == SCAN_REPLY;
    return scan == SCAN_REPLY;
}

static bool is_turned_away(struct worker *worker, struct link *link) {
    const struct reply *reply = &link->scanner.reply;
    struct failure cause;
    if (reply->kind != REPLY_ERROR || !greeting_turned_away(reply->error, &cause)) return false;
    worker_fail(worker, link, &cause);
    return true;
}

void collect_reject_unasked(struct worker *worker, struct link *link) {
    const struct reply *reply = &link->scanner.reply;
    if (is_turned_away(worker, link)) return;
    struct failure cause;
    failure_set(&cause, "protocol error: a reply that no request asked for%s%s; check that each command has one reply",
                reply->kind == REPLY_ERROR ? ": " : "", reply->kind == REPLY_ERROR ? reply->error : "");
    worker_fail(worker, link, &cause);
}

/* The general case: takes one reply of any kind, and returns whether to go on. */
static bool take_reply(struct worker *worker, struct link *link, const char **at, const char *end,
                       struct batch *batch) {
    if (!collect_next_reply(worker, link, at, end) || is_turned_away(worker, link)) return false;
    if (link->head == link->stamped) {
        collect_reject_unasked(worker, link);
        return false;
    }
    /* A copy, since a follow-up may move the ring. */
    struct request request = link->requests[link->head++ & (link->ring_size - 1)];
    const struct reply *reply = &link->scanner.reply;
    if (request.step) {
        if (!worker->options->cluster || !route_follow(worker, link, &request))
            count_reply(worker, link, &request, batch);
    } else if (reply->kind == REPLY_ERROR && !worker->options->cluster) {
        struct failure cause;
        failure_set(&cause, "SELECT was refused: %s; send the whole capture to one database with --dbnum",
                    reply->error);
        worker_fail(worker, link, &cause);
    }
    release_request(worker, link->client, request.flight);
    return true;
}

/* The commonest case in one go: plain replies to jobs of one command that were written together. */
static const char *take_plain_replies(struct worker *worker, struct link *link, const char *at, const char *end,
                                      struct batch *batch) {
    const struct request *requests = link->requests;
    const size_t mask = link->ring_size - 1, stamped = link->stamped;
    const uint64_t since = requests[link->head & mask].written;
    const bool by_command = worker->test->commands.count > 1;
    struct flight *free_flights = worker->free_flights;
    uint64_t hits = 0, misses = 0;
    size_t head = link->head;
    for (const char *after; head != stamped; head++, at = after) {
        const struct request *request = &requests[head & mask];
        enum reply_kind kind;
        if (!request->step || !request->step->plain || request->written != since) break;
        if (!(after = reply_skip_common(at, end, &kind))) break;
        struct outcome outcome = judge_scalar(request->step, kind);
        hits += outcome.hits;
        misses += outcome.misses;
        if (by_command)
            add_outcome(findings_command(&worker->findings, request->step->command), outcome, worker->now - since);
        request->flight->waiting = 0;
        request->flight->next_free = free_flights;
        free_flights = request->flight;
    }
    uint64_t taken = head - link->head;
    link->head = head;
    link->heard |= taken > 0;
    link->client->in_flight -= taken;
    worker->in_flight -= taken;
    worker->free_flights = free_flights;
    worker_count(worker, COUNT_JOBS, taken);
    worker_count(worker, COUNT_HITS, hits);
    worker_count(worker, COUNT_MISSES, misses);
    add_to_batch(worker, batch, since, taken);
    return at;
}

void collect_replies(struct worker *worker, struct link *link, const char *at, const char *end) {
    struct batch batch = {0};
    if (link->head != link->stamped) worker_note_activity(worker);
    worker_count(worker, COUNT_BYTES_RECEIVED, (uint64_t)(end - at));
    uint64_t ops_before = worker->slice->tally.counts[COUNT_OPS];
    while (at < end) {
        if (!worker->detailed && !link->scanner.busy && link->head != link->stamped)
            at = take_plain_replies(worker, link, at, end, &batch);
        if (at < end && !take_reply(worker, link, &at, end, &batch)) break;
    }
    record_batch(worker, &batch);
    if (worker->gap_since && worker->slice->tally.counts[COUNT_OPS] > ops_before &&
        worker->topology.owner[worker->gap_slot] == link->node)
        collect_end_gap(worker);
}

void collect_abandon(struct worker *worker, struct link *link, enum count lost_as) {
    for (; link->head != link->tail; link->head++) {
        struct request *request = &link->requests[link->head & (link->ring_size - 1)];
        if (!request->written) request->written = worker->now;
        if (request->step) {
            struct outcome outcome = {.kind = lost_as};
            add_outcome(&worker->slice->tally, outcome, clock_between(timed_from(worker, request), worker->now));
            count_in_detail(worker, link, request, outcome);
        }
        request->flight->failed = true;
        release_request(worker, link->client, request->flight);
    }
    link->stamped = link->tail;
}

void collect_begin_gap(struct worker *worker, const struct link *lost) {
    /* A replica owns no slot, and losing it stops no key from being served. */
    for (size_t slot = 0; slot < SLOT_COUNT && !worker->gap_since && worker->now < worker->deadline; slot++) {
        if (worker->topology.owner[slot] != lost->node) continue;
        worker->gap_since = worker->now;
        worker->gap_slot = (uint16_t)slot;
    }
}

void collect_end_gap(struct worker *worker) {
    /* A dying server's other connections may still deliver a reply or two. */
    uint64_t length = clock_between(worker->gap_since, worker->now);
    if (length >= MILLISECOND)
        findings_note_gap(&worker->findings,
                          (struct gap){worker->elapsed + worker->gap_since - worker->origin, length});
    worker->gap_since = 0;
}
