#include "request/sender.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

void sender_init(struct sender *sender) {
    const struct options *options = sender->options;
    const struct test *test = sender->test;
    sender->primes = test->job_count == 1 && !test->has_sequences && !test->replays && !options->cluster &&
                     !options->retry.most && !options->failures && !test->jobs[0].steps[0].request.varies;
    sender->notes_writes = sender->primes || sender->window->by_command;
    sender->per_connection = options->reconnect_every ? options->reconnect_every
                             : options->keep_alive    ? NEVER
                                                      : options->pipeline;
    sender->passes = test->replays ? NULL : memory_new(test->job_count, sizeof *sender->passes);
}

void sender_free(struct sender *sender) { free(sender->passes); }

void sender_rewind(struct sender *sender, bool counted) {
    const struct test *test = sender->test;
    uint64_t total = counted ? test_job_budget(test, sender->options) : NEVER;
    sender->budget = total == NEVER ? NEVER : 0;
    sender->jobs_begun = 0;
    if (sender->passes) memset(sender->passes, 0, test->job_count * sizeof *sender->passes);
    for (struct client *client = sender->clients->first; client < sender->clients->end; client++) {
        uint64_t part = share_size(total, sender->options->clients, client->number);
        if (total != NEVER) sender->budget += part;
        client->quota = total != NEVER && test->needs_quotas ? part : NEVER;
        client->mix_job = client->mix_repeats = 0;
        if (client->positions) memset(client->positions, 0, test->job_count * sizeof *client->positions);
    }
}

static void grow_ring(struct pipeline *pipeline) {
    size_t size = pipeline->ring_size ? 2 * pipeline->ring_size : 1;
    struct request *requests = memory_new(size, sizeof *requests);
    for (size_t i = pipeline->head; i != pipeline->tail; i++)
        requests[i & (size - 1)] = pipeline->requests[i & (pipeline->ring_size - 1)];
    free(pipeline->requests);
    pipeline->requests = requests;
    pipeline->ring_size = size;
}

static inline void mark_dirty(struct sender *sender, struct pipeline *pipeline) {
    if (pipeline->dirty) return;
    pipeline->dirty = true;
    pipeline->next_dirty = sender->dirty;
    sender->dirty = pipeline;
}

static inline void expect_reply(struct sender *sender, struct pipeline *pipeline, struct request request) {
    if (pipeline->tail - pipeline->head == pipeline->ring_size) grow_ring(pipeline);
    pipeline->requests[pipeline->tail++ & (pipeline->ring_size - 1)] = request;
    request.active->waiting++;
    mark_dirty(sender, pipeline);
}

/* A socket that never quite catches up would otherwise make the buffer grow without end. */
static void drop_sent_bytes(struct pipeline *pipeline) {
    pipeline->connection.out.length -= pipeline->connection.sent;
    memmove(pipeline->connection.out.bytes, pipeline->connection.out.bytes + pipeline->connection.sent,
            pipeline->connection.out.length);
    pipeline->connection.sent = pipeline->primed = 0;
}

__attribute__((noinline)) static void count_bytes(struct sender *sender, const struct step *step, size_t bytes) {
    details_command(&sender->window->details, step->command)->counts[COUNT_BYTES_SENT] += bytes;
}

static inline void write_step(struct sender *sender, struct pipeline *pipeline, const struct active_job *active,
                              const struct step *step) {
    const struct pattern *pattern = &step->request;
    struct buffer *out = &pipeline->connection.out;
    if (out->length + pattern->max_size <= pipeline->primed) {
        pattern_patch(pattern, active->numbers, out->bytes + out->length);
        out->length += pattern->max_size;
        return;
    }
    if (pipeline->connection.sent > out->length / 2) drop_sent_bytes(pipeline);
    char *end = pattern_write(pattern, sender->source.values, active->numbers, buffer_reserve(out, pattern->max_size));
    size_t length = (size_t)(end - out->bytes);
    if (sender->notes_writes) {
        /* Copies line up only if the buffer starts with a whole one. */
        if (sender->primes) pipeline->primed = length == pipeline->primed + pattern->max_size ? length : 0;
        else count_bytes(sender, step, length - out->length);
    }
    out->length = length;
}

static struct pipeline *route(struct sender *sender, struct client *client, const struct active_job *active,
                              const struct step *step) {
    return client_pipeline(sender->clients, client, router_choose(sender->router, client, active, step));
}

void sender_refill(struct sender *sender, struct pipeline *pipeline, struct active_job *active,
                   const struct step *step) {
    if (sender->options->cluster) pipeline = route(sender, pipeline->client, active, step);
    write_step(sender, pipeline, active, step);
    expect_reply(sender, pipeline, (struct request){active, step, 0});
}

void sender_continue(struct sender *sender, struct pipeline *pipeline, const struct request *answered) {
    struct active_job *active = answered->active;
    if (active->steps_sent == 1) active->lateness = clock_between(active->began, answered->written);
    uint32_t index = active->steps_sent++;
    const struct step *step = &active->job->steps[index];
    if (sender->options->cluster && index == step->unit_first) pipeline = route(sender, pipeline->client, active, step);
    write_step(sender, pipeline, active, step);
    expect_reply(sender, pipeline, (struct request){active, step, 0});
}

/* Its reply is not counted. A `written` of 0 means the time of the next flush. */
static void send_uncounted(struct sender *sender, struct pipeline *pipeline, struct active_job *active,
                           const char *command, uint64_t written) {
    buffer_append(&pipeline->connection.out, command, strlen(command));
    expect_reply(sender, pipeline, (struct request){active, NULL, written});
}

static void select_database(struct sender *sender, struct pipeline *pipeline, struct active_job *active) {
    char number[24], command[64];
    pipeline->database = active->job->database;
    int digits = snprintf(number, sizeof number, "%" PRId64, pipeline->database);
    snprintf(command, sizeof command, "*2\r\n$6\r\nSELECT\r\n$%d\r\n%s\r\n", digits, number);
    send_uncounted(sender, pipeline, active, command, 0);
}

static struct playback playback_of(const struct sender *sender, const struct active_job *active) {
    const uint64_t *numbers = active->numbers;
    return (struct playback){&sender->test->recording, numbers[PLAYBACK_WORDS], numbers[PLAYBACK_VARIANT],
                             numbers[PLAYBACK_HURRIED]};
}

/* An entry is one unit. Its steps before `counted` go out without being counted. */
static void write_entry(struct sender *sender, struct pipeline *pipeline, struct active_job *active,
                        const struct step *counted, uint64_t written) {
    const struct job *job = active->job;
    struct playback playback = playback_of(sender, active);
    if (pipeline->connection.sent > pipeline->connection.out.length / 2) drop_sent_bytes(pipeline);
    for (const struct step *step = job->steps; step < job->steps + job->step_count; step++) {
        size_t before = pipeline->connection.out.length;
        playback_write(&playback, &pipeline->connection.out, &sender->window->details.keys, (uint64_t)job->database);
        if (sender->notes_writes) count_bytes(sender, step, pipeline->connection.out.length - before);
        expect_reply(sender, pipeline, (struct request){active, step >= counted ? step : NULL, written});
    }
}

static struct pipeline *route_entry(struct sender *sender, struct client *client, const struct active_job *active) {
    const struct step *step = active->job->steps;
    struct buffer *key = &sender->router->key;
    key->length = 0;
    if (!playback_first_key(playback_of(sender, active), active->job->step_count, key))
        return route(sender, client, active, step);
    uint16_t node = router_choose_for_key(sender->router, client, step, span_of_buffer(key));
    return client_pipeline(sender->clients, client, node);
}

static void start_entry(struct sender *sender, struct client *client, const struct recorded *entry, uint64_t variant,
                        bool hurried, uint64_t due) {
    const struct job *job = &sender->test->jobs[entry->job];
    struct active_job *active = sender->clients->free_jobs;
    sender->clients->free_jobs = active->next_free;
    *active = (struct active_job){.job = job, .began = due, .steps_sent = job->step_count};
    active->numbers[PLAYBACK_WORDS] = entry->words;
    active->numbers[PLAYBACK_VARIANT] = variant;
    active->numbers[PLAYBACK_HURRIED] = hurried;
    client->since_connect += job->step_count;
    sender->last_entry_at = sender->window->loop->now;
    struct pipeline *pipeline = sender->options->cluster ? route_entry(sender, client, active) : client->pipelines[0];
    if (job->database >= 0 && job->database != pipeline->database) select_database(sender, pipeline, active);
    write_entry(sender, pipeline, active, job->steps, 0);
}

void sender_start_entry(struct sender *sender, struct client *client, const struct recorded *entry, uint64_t variant,
                        bool hurried, uint64_t due) {
    start_entry(sender, client, entry, variant, hurried, due);
    sender->clients->in_flight++;
    client->in_flight++;
}

/* For a replay whose entries go to whichever client is free. */
__attribute__((noinline)) static void deal_entry(struct sender *sender, struct client *client, uint64_t due) {
    const struct recording *recording = &sender->test->recording;
    uint64_t turn = share_turn(&sender->source.share, sender->jobs_begun++);
    start_entry(sender, client, &recording->entries[turn % recording->count], turn / recording->count, false, due);
}

/* Steps that were counted before the redirect came, such as MULTI, go out again without being counted. */
void sender_redirect(struct sender *sender, struct pipeline *pipeline, const struct request *last) {
    struct redirect redirect = pipeline->redirect;
    struct active_job *active = last->active;
    struct pipeline *target = client_pipeline(sender->clients, pipeline->client, redirect.node);
    pipeline->redirect.from = NULL;
    if (active->job->database >= 0 && active->job->database != target->database)
        select_database(sender, target, active);
    if (redirect.asking) send_uncounted(sender, target, active, "*1\r\n$6\r\nASKING\r\n", last->written);
    if (sender->test->replays) {
        write_entry(sender, target, active, redirect.from, last->written);
        return;
    }
    for (const struct step *step = &active->job->steps[last->step->unit_first]; step <= last->step; step++) {
        write_step(sender, target, active, step);
        expect_reply(sender, target, (struct request){active, step >= redirect.from ? step : NULL, last->written});
    }
}

bool sender_resend(struct sender *sender, struct pipeline *pipeline, const struct request *request) {
    if (sender->options->cluster) pipeline = route(sender, pipeline->client, request->active, request->step);
    if (pipeline->connection.state != CONNECTION_READY) return false;
    write_step(sender, pipeline, request->active, request->step);
    expect_reply(sender, pipeline, *request);
    return true;
}

static inline size_t choose_job(struct sender *sender, struct client *client) {
    const struct test *test = sender->test;
    if (test->job_count == 1) return 0;
    if (!sender->options->in_order) return weighted_choice_draw(&test->mix, &sender->source.random);
    size_t job = client->mix_job;
    if (++client->mix_repeats == test->weights[job]) {
        client->mix_repeats = 0;
        client->mix_job = (job + 1) % test->job_count;
    }
    return job;
}

/* Without a set rate, a message is due when its client has room for it. */
__attribute__((noinline)) static void stamp_message(const struct sender *sender, const struct client *client,
                                                    struct active_job *active, uint64_t sequence) {
    const struct stamping *stamping = &sender->source.stamping;
    uint64_t due = (active->began ? active->began : sender->window->loop->now) + stamping->clock_shift;
    job_stamp(active->job, (struct stamp){due, (uint32_t)sequence, (uint32_t)client->number, stamping->mark},
              active->numbers);
}

static inline void start_job(struct sender *sender, struct client *client, uint64_t due) {
    if (sender->test->replays) {
        deal_entry(sender, client, due);
        return;
    }
    size_t index = choose_job(sender, client);
    const struct job *job = &sender->test->jobs[index];
    struct active_job *active = sender->clients->free_jobs;
    sender->clients->free_jobs = active->next_free;
    active->job = job;
    active->began = due;
    active->redirects = 0;
    active->failed = active->retried = false;
    if (job->variable_count) {
        struct job_position *position = client->positions ? &client->positions[index] : NULL;
        job_draw(job, &sender->source, sender->passes[index]++, client->number, position, active->numbers);
        if (position && job->stamp) stamp_message(sender, client, active, position->passes);
        if (position) position->passes++;
    }
    client->since_connect += job->step_count;

    struct pipeline *pipeline = client->pipelines[0];
    active->steps_sent = job->stepwise ? 1 : job->step_count;
    for (uint32_t i = 0; i < active->steps_sent; i++) {
        const struct step *step = &job->steps[i];
        if (sender->options->cluster && i == step->unit_first) pipeline = route(sender, client, active, step);
        write_step(sender, pipeline, active, step);
        expect_reply(sender, pipeline, (struct request){active, step, 0});
    }
}

/* The commonest case in one go: a batch of the test's only command, into a buffer that still holds the last batch.
 * Nothing will be redirected or followed up, so the active jobs need not keep their numbers. */
static bool start_primed_batch(struct sender *sender, struct client *client, uint64_t jobs) {
    const struct job *job = sender->test->jobs;
    struct pipeline *pipeline = client->pipelines[0];
    size_t length = pipeline->connection.out.length + jobs * job->steps[0].request.max_size;
    if (length > pipeline->primed || pipeline->tail - pipeline->head + jobs > pipeline->ring_size || client->positions)
        return false;
    struct active_job *active = sender->clients->free_jobs;
    job_patch_copies(job, &sender->source, sender->passes, jobs, active->numbers,
                     pipeline->connection.out.bytes + pipeline->connection.out.length);
    pipeline->connection.out.length = length;

    struct request *requests = pipeline->requests;
    for (size_t at = pipeline->tail, end = at + jobs, mask = pipeline->ring_size - 1; at != end; at++) {
        requests[at & mask] = (struct request){active, job->steps, 0};
        active->job = job;
        active->waiting = 1;
        active->failed = false;
        active = active->next_free;
    }
    sender->clients->free_jobs = active;
    pipeline->tail += jobs;
    client->since_connect += jobs;
    mark_dirty(sender, pipeline);
    return true;
}

static void account_jobs(struct sender *sender, struct client *client, uint64_t jobs) {
    sender->clients->in_flight += jobs;
    client->in_flight += jobs;
    if (sender->budget != NEVER) sender->budget -= jobs;
    if (client->quota != NEVER) client->quota -= jobs;
}

void sender_start_due(struct sender *sender, struct client *client, uint64_t due) {
    start_job(sender, client, due);
    account_jobs(sender, client, 1);
}

static uint64_t fewer(uint64_t a, uint64_t b) { return a < b ? a : b; }

void sender_fill(struct sender *sender, struct client *client) {
    const struct options *options = sender->options;
    uint64_t per_connection = sender->per_connection;
    if (sender->window->loop->now >= sender->window->deadline || (client->in_flight && !options->sliding)) return;
    uint64_t room = fewer(options->pipeline - client->in_flight, fewer(sender->budget, client->quota)), jobs = 0;
    if (sender->primes && per_connection == NEVER && start_primed_batch(sender, client, room)) jobs = room;
    for (; jobs < room && client->since_connect < per_connection; jobs++) start_job(sender, client, 0);
    account_jobs(sender, client, jobs);
}

void sender_flush(struct sender *sender) {
    for (struct pipeline *pipeline; (pipeline = sender->dirty);) {
        sender->dirty = pipeline->next_dirty;
        pipeline->dirty = false;
        uint64_t now = sender->window->loop->now = clock_now();
        struct request *requests = pipeline->requests;
        for (size_t i = pipeline->stamped, mask = pipeline->ring_size - 1, tail = pipeline->tail; i != tail; i++)
            if (!requests[i & mask].written) requests[i & mask].written = now;
        pipeline->stamped = pipeline->tail;
        if (pipeline->connection.state == CONNECTION_READY)
            window_count(sender->window, COUNT_BYTES_SENT, connection_write(&pipeline->connection));
    }
}
