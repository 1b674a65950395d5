#include "workload/capture.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "replay/monitor.h"

/* What follows from a command's name. Looking that up for every line would take most of the time. */
struct verb {
    struct buffer name;
    enum key_layout layout;
    struct need_traits traits;
    bool opens, ends, abandons, is_left_out, may_block, is_about_streams, is_wait;
};

/* A command, as far as its replies go. */
struct shape {
    uint32_t verb, blocks;
    uint64_t replicas; /* that a WAIT by itself asks for */
};

/* The entry that a client is in the middle of: other clients' lines can come between a MULTI and its EXEC. */
struct draft {
    int64_t database;
    struct buffer words, shapes;
    size_t count, size;
};

struct reader {
    struct test *test;
    struct recording *recording;
    struct template_context context;
    struct numbering verb_numbers, draft_numbers, clients, jobs, described;
    struct verb *verbs;
    struct draft *drafts, single; /* of each client that has sent a MULTI; and of a command by itself */
    double first_time;
    size_t most_bytes;
    bool can_spread;
};

static uint32_t find_verb(struct reader *reader, struct span name) {
    size_t known = reader->verb_numbers.count;
    uint32_t number = numbering_add(&reader->verb_numbers, hash_span(0, name));
    if (number < known) return number;
    reader->verbs = memory_extend(reader->verbs, known, sizeof *reader->verbs);
    reader->verbs[number] = (struct verb){
        .layout = command_key_layout(name),
        .traits = needs_traits(name),
        .is_wait = span_is(name, "wait"),
        .opens = span_is(name, "multi"),
        .ends = span_is(name, "exec") || span_is(name, "discard"),
        .abandons = span_is(name, "reset") || span_is(name, "quit"),
        .is_left_out = command_is_about_connection(name),
        .may_block = command_may_block(name),
        .is_about_streams = name.length && (name.bytes[0] | ' ') == 'x',
    };
    buffer_append(&reader->verbs[number].name, name.bytes, name.length);
    return number;
}

/* The job has the commands' names and no more, since the recording has the words. */
static bool add_job(struct reader *reader, const struct draft *draft, struct failure *failure) {
    const struct shape *shapes = (const void *)draft->shapes.bytes;
    struct span *names = memory_new(draft->count, sizeof *names);
    struct command_words *commands = memory_new(draft->count, sizeof *commands);
    for (size_t i = 0; i < draft->count; i++) {
        const struct buffer *name = &reader->verbs[shapes[i].verb].name;
        names[i] = span_of_buffer(name);
        commands[i] = (struct command_words){&names[i], 1};
    }
    char replicas[DECIMAL_DIGITS + 1];
    snprintf(replicas, sizeof replicas, "%" PRIu64, shapes[0].replicas);
    const struct span wait[] = {names[0], span_of(replicas), span_of("0")};
    if (shapes[0].replicas) commands[0] = (struct command_words){wait, COUNT_OF(wait)};
    struct template_context context = reader->context;
    context.description = NULL;
    struct job *job = test_add_job(reader->test);
    bool fine = template_compile(job, &context, commands, draft->count, failure);
    if (!context.options->database) job->database = draft->database;
    job->steps[0].blocks = (enum blocks)shapes[0].blocks;
    job->steps[0].plain &= !shapes[0].blocks;
    free(commands);
    free(names);
    return fine;
}

static void clear_draft(struct draft *draft) {
    draft->words.length = draft->shapes.length = draft->count = draft->size = 0;
}

static bool add_entry(struct reader *reader, const struct monitor_line *line, uint64_t client, struct draft *draft,
                      struct failure *failure) {
    struct recording *recording = reader->recording;
    if (recording->count == 0) reader->first_time = line->time;
    if (recording->count == INT32_MAX || recording->words.length + 32 * recording->count > reader->most_bytes)
        return FAIL(failure, "the capture takes half of this machine's memory by here; use a part of it");
    struct span shapes = {draft->shapes.bytes, draft->shapes.length};
    uint32_t job = numbering_add(&reader->jobs, hash_span((uint64_t)draft->database, shapes));
    if (job == reader->test->job_count && !add_job(reader, draft, failure)) return false;
    recording_add(recording, line->time - reader->first_time, numbering_add(&reader->clients, client),
                  (struct recorded){.words = recording->words.length, .job = job});
    buffer_append(&recording->words, draft->words.bytes, draft->words.length);
    if (draft->size > recording->largest_entry) recording->largest_entry = draft->size;
    clear_draft(draft);
    return true;
}

/* Compiling a command is what describes it, so that is done for each that says something new. */
static bool describe(struct reader *reader, const struct monitor_line *line, struct key_range keys,
                     struct failure *failure) {
    size_t shown = description_replayed_words(keys.first, line->count);
    uint64_t hash = shown < line->count;
    for (size_t i = 0; i < shown; i++) hash = hash_span(hash, line->words[i]);
    if (!numbering_add_new(&reader->described, hash)) return true;
    struct job job;
    bool fine = template_compile(&job, &reader->context, &(struct command_words){line->words, line->count}, 1, failure);
    job_free(&job);
    return fine;
}

static bool add_command(struct reader *reader, const struct monitor_line *line, uint32_t verb_number,
                        struct draft *draft, struct failure *failure) {
    const struct verb *verb = &reader->verbs[verb_number];
    uint64_t spread = reader->context.options->replay_spread;
    struct key_range keys = command_keys(verb->layout, line->words, line->count);
    struct blocking blocking = {0};
    if (verb->may_block && !draft->count) blocking = command_blocking(line->words, line->count);
    draft->size += recording_pack(&draft->words, line->words, line->count, keys, blocking);
    struct shape shape = {verb_number, blocking.kind, 0};
    if (verb->is_wait && line->count == 3 && !draft->count) parse_digits(line->words[1], &shape.replicas);
    buffer_append(&draft->shapes, &shape, sizeof shape);
    if (draft->count++ == 0) draft->database = line->database;
    for (size_t i = keys.first; spread && i < keys.end; i += keys.stride) {
        if (verb->is_about_streams || verb->may_block)
            numbering_add(&reader->recording->queues, hash_span(0, line->words[i]));
        else reader->can_spread = reader->can_spread || recording_can_move(line->words[i], spread);
    }
    if (!reader->context.description) return true;
    struct monitor_line sent = *line;
    if (reader->context.options->database) sent.database = (int64_t)reader->context.options->database;
    needs_note(&reader->test->needs, &sent, verb->traits, keys);
    return describe(reader, line, keys, failure);
}

static struct draft *find_draft(struct reader *reader, uint64_t client, bool opens) {
    if (!opens && !numbering_has(&reader->draft_numbers, client)) return &reader->single;
    size_t known = reader->draft_numbers.count;
    uint32_t number = numbering_add(&reader->draft_numbers, client);
    if (number == known) reader->drafts = memory_extend(reader->drafts, known, sizeof *reader->drafts);
    return &reader->drafts[number];
}

static void abandon(struct reader *reader, struct draft *draft) {
    reader->recording->skipped_lines += draft->count;
    clear_draft(draft);
}

static bool take_line(void *state, const struct monitor_line *line, struct failure *failure) {
    struct reader *reader = state;
    uint32_t number = find_verb(reader, line->words[0]);
    const struct verb *verb = &reader->verbs[number];
    uint64_t client = hash_span(0, line->client);
    struct draft *draft = find_draft(reader, client, verb->opens);
    bool in_transaction = draft->count > 0;
    if (verb->is_left_out || (in_transaction ? verb->opens : verb->ends)) {
        reader->recording->skipped_lines++;
        if (verb->abandons) abandon(reader, draft);
        return true;
    }
    if (in_transaction && !verb->ends && line->database != draft->database && !reader->context.options->database)
        return FAIL(failure, "a transaction changes its database; send the whole capture to one with --dbnum");
    if (draft->count == LIMIT_JOB_COMMANDS)
        return FAIL(failure, "a transaction holds at most %d commands", LIMIT_JOB_COMMANDS);
    if (!add_command(reader, line, number, draft, failure)) return false;
    return (in_transaction ? !verb->ends : verb->opens) || add_entry(reader, line, client, draft, failure);
}

static void free_draft(struct reader *reader, struct draft *draft) {
    abandon(reader, draft);
    buffer_free(&draft->words);
    buffer_free(&draft->shapes);
}

static void free_reader(struct reader *reader) {
    for (size_t i = 0; i < reader->draft_numbers.count; i++) free_draft(reader, &reader->drafts[i]);
    free_draft(reader, &reader->single);
    for (size_t i = 0; i < reader->verb_numbers.count; i++) buffer_free(&reader->verbs[i].name);
    free(reader->drafts);
    free(reader->verbs);
    struct numbering *numberings[] = {&reader->verb_numbers, &reader->draft_numbers, &reader->clients, &reader->jobs,
                                      &reader->described};
    for (size_t i = 0; i < COUNT_OF(numberings); i++) numbering_free(numberings[i]);
}

bool capture_compile(struct test *test, struct template_context context, int file, struct failure *failure) {
    context.literal = test->replays = true;
    struct recording *recording = &test->recording;
    struct reader reader = {test, recording, context, .most_bytes = memory_budget()};
    struct monitor_listener listener = {&reader, take_line, false};
    bool fine = monitor_read(file, &listener, failure);
    free_reader(&reader);
    if (!fine) return false;
    if (recording->count == 0) return FAIL(failure, "no command to replay; record some with `redis-cli monitor`");
    if (context.options->replay_spread && !reader.can_spread)
        return FAIL(failure, "no key has a number below --replay-spread, as user:42 has; raise it, or drop it");
    recording->skipped_lines += listener.cut_short;
    recording_finish(recording, context.options->replay_spread);
    return true;
}

/* Without a pace, only a thread that has all the clients of a copy can keep them in step. */
static bool can_share(const struct test *test, const struct options *options, uint64_t threads) {
    uint64_t copies = options->replay_copies;
    return options_paced(options) ? threads <= test->recording.connections * copies : copies % threads == 0;
}

static const char *reason_to_deal(const struct test *test, const struct options *options) {
    if (options->clients_given &&
        (options->clients == 1 || options->clients != test->recording.connections * options->replay_copies))
        return "Drop -c; --replay-copies multiplies the captured clients.";
    if (options->per_client || options->ramp_clients || options->arrivals != ARRIVALS_EVEN)
        return "Drop --per-client, --ramp-clients and --arrivals.";
    if (!can_share(test, options, options->parts))
        return "Give --replay-copies a multiple of the number of generators.";
    return NULL;
}

bool capture_settle_clients(struct test *test, struct options *options, struct failure *failure) {
    test->dealt_because = reason_to_deal(test, options);
    if (test->dealt_because)
        return options->replay_copies == 1 ||
               FAIL(failure, "--replay-copies needs a connection for each captured client. %s", test->dealt_because);
    test->keeps_clients = true;
    options->clients = test->recording.connections * options->replay_copies;
    if (options->clients > LIMIT_CLIENTS)
        return FAIL(failure, "the replay would have over %d clients; lower --replay-copies", LIMIT_CLIENTS);
    options->threads = options->threads_asked;
    while (!can_share(test, options, options->threads * options->parts)) options->threads--;
    return true;
}
