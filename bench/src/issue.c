#include "issue.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "link.h"
#include "memory.h"
#include "pace.h"
#include "route.h"

static void grow_ring(struct link *link) {
    size_t size = link->ring_size ? 2 * link->ring_size : 1;
    struct request *requests = memory_new(size, sizeof *requests);
    for (size_t i = link->head; i != link->tail; i++)
        requests[i & (size - 1)] = link->requests[i & (link->ring_size - 1)];
    free(link->requests);
    link->requests = requests;
    link->ring_size = size;
}

static inline void mark_dirty(struct worker *worker, struct link *link) {
    if (link->dirty) return;
    link->dirty = true;
    link->next_dirty = worker->dirty;
    worker->dirty = link;
}

static inline void expect_reply(struct worker *worker, struct link *link, struct request request) {
    if (link->tail - link->head == link->ring_size) grow_ring(link);
    link->requests[link->tail++ & (link->ring_size - 1)] = request;
    request.flight->waiting++;
    mark_dirty(worker, link);
}

/* A socket that never quite catches up would otherwise make the buffer grow without end. */
static void drop_sent_bytes(struct link *link) {
    link->out.length -= link->sent;
    memmove(link->out.bytes, link->out.bytes + link->sent, link->out.length);
    link->sent = link->primed = 0;
}

static inline void write_step(struct worker *worker, struct link *link, const struct flight *flight,
                              const struct step *step) {
    const struct pattern *pattern = &step->request;
    struct buffer *out = &link->out;
    if (out->length + pattern->max_size <= link->primed) {
        pattern_patch(pattern, flight->numbers, out->bytes + out->length);
        out->length += pattern->max_size;
        return;
    }
    if (link->sent > out->length / 2) drop_sent_bytes(link);
    char *end = pattern_write(pattern, worker->source.values, flight->numbers, buffer_reserve(out, pattern->max_size));
    out->length = (size_t)(end - out->bytes);
    /* Copies line up only if the buffer starts with a whole one. */
    if (worker->primes && out->length == link->primed + pattern->max_size) link->primed = out->length;
    else link->primed = 0;
}

void issue_step(struct worker *worker, struct link *link, struct flight *flight, const struct step *step, bool counted,
                uint64_t written) {
    write_step(worker, link, flight, step);
    expect_reply(worker, link, (struct request){flight, counted ? step : NULL, written});
}

void issue_aside(struct worker *worker, struct link *link, struct flight *flight, const char *command,
                 uint64_t written) {
    buffer_append(&link->out, command, strlen(command));
    expect_reply(worker, link, (struct request){flight, NULL, written});
}

static void select_database(struct worker *worker, struct link *link, struct flight *flight) {
    char number[24], command[64];
    link->database = flight->job->database;
    int digits = snprintf(number, sizeof number, "%" PRId64, link->database);
    snprintf(command, sizeof command, "*2\r\n$6\r\nSELECT\r\n$%d\r\n%s\r\n", digits, number);
    issue_aside(worker, link, flight, command, 0);
}

static inline size_t choose_job(struct worker *worker, struct client *client) {
    const struct test *test = worker->test;
    if (test->job_count == 1) return 0;
    if (test->replays) return share_turn(&worker->source.share, worker->jobs_begun++) % test->job_count;
    if (!worker->options->in_order) return lottery_draw(&test->mix, &worker->source.random);
    size_t job = client->mix_job;
    if (++client->mix_repeats == test->weights[job]) {
        client->mix_repeats = 0;
        client->mix_job = (job + 1) % test->job_count;
    }
    return job;
}

static inline void start_job(struct worker *worker, struct client *client, uint64_t due) {
    size_t index = choose_job(worker, client);
    const struct job *job = &worker->test->jobs[index];
    struct flight *flight = worker->free_flights;
    worker->free_flights = flight->next_free;
    flight->job = job;
    flight->began = due;
    flight->redirects = 0;
    flight->failed = false;
    if (job->variable_count) {
        struct job_place *place = client->places ? &client->places[index] : NULL;
        job_draw(job, &worker->source, worker->passes[index]++, client->number, place, flight->numbers);
        if (place) place->passes++;
    }
    client->since_connect += job->step_count;

    struct link *link = client->links[0];
    for (uint32_t i = 0; i < job->step_count; i++) {
        const struct step *step = &job->steps[i];
        if (worker->options->cluster && i == step->unit_first) link = route_step(worker, client, flight, step);
        if (job->database >= 0 && job->database != link->database) select_database(worker, link, flight);
        write_step(worker, link, flight, step);
        expect_reply(worker, link, (struct request){flight, step, 0});
    }
}

/* The commonest case in one go: a batch of the test's only command, into a buffer that still holds the last batch.
 * Nothing will be redirected or followed up, so the flights need not keep their numbers. */
static bool start_primed_batch(struct worker *worker, struct client *client, uint64_t jobs) {
    const struct job *job = worker->test->jobs;
    struct link *link = client->links[0];
    size_t length = link->out.length + jobs * job->steps[0].request.max_size;
    if (length > link->primed || link->tail - link->head + jobs > link->ring_size || client->places) return false;
    struct flight *flight = worker->free_flights;
    job_patch_copies(job, &worker->source, worker->passes, jobs, flight->numbers, link->out.bytes + link->out.length);
    link->out.length = length;

    struct request *requests = link->requests;
    for (size_t at = link->tail, end = at + jobs, mask = link->ring_size - 1; at != end; at++) {
        requests[at & mask] = (struct request){flight, job->steps, 0};
        flight->job = job;
        flight->waiting = 1;
        flight->failed = false;
        flight = flight->next_free;
    }
    worker->free_flights = flight;
    link->tail += jobs;
    client->since_connect += jobs;
    mark_dirty(worker, link);
    return true;
}

static void account_jobs(struct worker *worker, struct client *client, uint64_t jobs) {
    worker->in_flight += jobs;
    client->in_flight += jobs;
    if (worker->budget != NEVER) worker->budget -= jobs;
    if (client->quota != NEVER) client->quota -= jobs;
}

void issue_job(struct worker *worker, struct client *client, uint64_t due) {
    start_job(worker, client, due);
    account_jobs(worker, client, 1);
}

static uint64_t requests_per_connection(const struct options *options) {
    return options->reconnect_every ? options->reconnect_every : options->keep_alive ? NEVER : options->pipeline;
}

bool issue_has_room(const struct worker *worker, const struct client *client) {
    return client->joined && !client->held && client->quota && client->in_flight < worker->options->pipeline &&
           client->since_connect < requests_per_connection(worker->options);
}

static uint64_t fewer(uint64_t a, uint64_t b) { return a < b ? a : b; }

void issue_offer(struct worker *worker, struct client *client) {
    const struct options *options = worker->options;
    uint64_t per_connection = requests_per_connection(options);
    if (!worker->issuing || worker->budget == 0) return;
    if (!issue_has_room(worker, client)) {
        /* No more clients reconnect than there are jobs left for. */
        bool wanted = client->quota && (client->quota != NEVER || worker->budget > worker->opening);
        if (client->since_connect >= per_connection && client->in_flight == 0 && wanted)
            link_recycle_all(worker, client);
        return;
    }
    if (worker->paced) {
        pace_queue(worker, client);
        return;
    }
    if (worker->now >= worker->deadline || (client->in_flight && !options->sliding)) return;
    uint64_t room = fewer(options->pipeline - client->in_flight, fewer(worker->budget, client->quota)), jobs = 0;
    if (worker->primes && per_connection == NEVER && start_primed_batch(worker, client, room)) jobs = room;
    for (; jobs < room && client->since_connect < per_connection; jobs++) start_job(worker, client, 0);
    account_jobs(worker, client, jobs);
}

void issue_flush(struct worker *worker) {
    for (struct link *link; (link = worker->dirty);) {
        worker->dirty = link->next_dirty;
        link->dirty = false;
        uint64_t now = worker->now = clock_now();
        struct request *requests = link->requests;
        for (size_t i = link->stamped, mask = link->ring_size - 1, tail = link->tail; i != tail; i++)
            if (!requests[i & mask].written) requests[i & mask].written = now;
        link->stamped = link->tail;
        if (link->state == LINK_READY) link_write(worker, link);
    }
}
