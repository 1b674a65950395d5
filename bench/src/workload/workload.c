#include "workload/workload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/split.h"
#include "workload/builtin.h"
#include "workload/capture.h"
#include "workload/mix.h"

static struct test *add_test(struct workload *workload, struct template_context *context) {
    workload->tests = memory_extend(workload->tests, workload->test_count, sizeof *workload->tests);
    struct test *test = &workload->tests[workload->test_count++];
    test->weights[0] = 1;
    test->channels = channels_of(DELIVERY_NONE, context->options);
    context->names = &test->commands;
    context->description = context->options->check || context->options->fill ? &test->description : NULL;
    return test;
}

static bool add_line(struct test *test, const struct template_context *context, const char *line,
                     struct failure *failure) {
    struct split split;
    bool fine = split_line(&split, line, failure) &&
                template_compile_sequence(test_add_job(test), context, (struct command_words){split.words, split.count},
                                          split.count, failure);
    split_free(&split);
    return fine;
}

static void describe_read_back(struct description *description) {
    const struct buffer *key = &description->keys[0].text;
    description_add_command(description, (struct span[]){span_of("EXISTS"), {key->bytes, key->length}}, 2, false);
    description_add_command(description, (struct span[]){span_of("ROLE")}, 1, false);
}

static bool add_messages(struct test *test, struct template_context context, enum delivery delivery,
                         struct failure *failure) {
    struct options *named = memory_new(1, sizeof *named);
    struct buffer line = {0};
    test->channels = channels_of(delivery, context.options);
    channels_write_template(&test->channels, context.options, &line);
    *named = *context.options;
    named->keys.prefix = test->channels.prefix;
    context.options = named;
    context.stamps = true;
    context.bare = false;
    bool fine = add_line(test, &context, line.bytes, failure);
    buffer_free(&line);
    free(named);
    return fine;
}

static bool add_library(struct workload *workload, const struct template_context *context, struct failure *failure) {
    const struct span words[] = {span_of("FUNCTION"), span_of("LOAD"), span_of("REPLACE")};
    if (context->options->replica_reads) return FAIL(failure, "a replica cannot load its function; drop --rfr");
    builtin_write_library(1, context->options->fcall_keys > 0, &workload->library);
    if (context->description) description_add_command(context->description, words, COUNT_OF(words), true);
    return true;
}

static bool add_builtins(struct workload *workload, struct template_context context, struct failure *failure) {
    const struct options *options = context.options;
    bool all_known = builtin_check_names(options->tests, &workload->ignored);
    for (const struct builtin *builtin = builtins; builtin->title; builtin++) {
        if (!builtin_selected(builtin, options->tests)) continue;
        struct test *test = add_test(workload, &context);
        struct buffer line = {0};
        buffer_printf(&test->title, "%s", builtin->title);
        if (builtin->delivery) {
            if (!add_messages(test, context, builtin->delivery, failure)) return FAIL_IN(failure, "%s", builtin->title);
            continue;
        }
        builtin_write_template(builtin, options, workload->keys.given, &line);
        context.bare = builtin->bare;
        context.numbers_writes = builtin->numbers_writes;
        bool fine = add_line(test, &context, line.bytes, failure);
        if (fine && builtin->calls_function) fine = add_library(workload, &context, failure);
        if (fine && context.numbers_writes && context.description) describe_read_back(context.description);
        buffer_free(&line);
        if (!fine) return FAIL_IN(failure, "%s", builtin->title);
    }
    if (!all_known && (workload->test_count == 0 || options->check)) return FAIL(failure, "%s", workload->ignored.text);
    return true;
}

static bool add_words(struct workload *workload, struct template_context context, struct failure *failure) {
    const struct options *options = context.options;
    struct test *test = add_test(workload, &context);
    size_t count = options->word_count;
    struct span *words = memory_new(count + 1, sizeof *words);
    for (size_t i = 0; i < count; i++) words[i] = span_of(options->words[i]);
    size_t named = count && command_public_words(words, count) < count ? 1 : count; /* a title goes into results */
    for (size_t i = 0; i < named; i++) buffer_printf(&test->title, "%s%s", i ? " " : "", options->words[i]);
    struct buffer last = {0};
    bool fine = !options->last_from_stdin || buffer_read_file(&last, "-", failure);
    words[count] = span_of_buffer(&last);
    fine = fine &&
           template_compile_sequence(test_add_job(test), &context,
                                     (struct command_words){words, count + options->last_from_stdin}, count, failure);
    buffer_free(&last);
    free(words);
    return fine;
}

static bool add_mix(struct workload *workload, struct template_context context, struct failure *failure) {
    struct test *test = add_test(workload, &context);
    return mix_compile(test, &context, failure);
}

static bool add_replay(struct workload *workload, struct template_context context, struct failure *failure) {
    const char *path = context.options->replay;
    struct test *test = add_test(workload, &context);
    buffer_printf(&test->title, "REPLAY");
    for (size_t i = 0; i < context.options->script_count; i++)
        needs_provide_script(&test->needs, span_of_buffer(&workload->scripts[i]));
    int file = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return FAIL(failure, "cannot read %s: %s", path, strerror(errno));
    return capture_compile(test, context, file, failure) || FAIL_IN(failure, "%s", path);
}

static bool load_scripts(struct workload *workload, const struct options *options, struct failure *failure) {
    for (size_t i = 0; i < options->script_count; i++) {
        struct buffer *script = &workload->scripts[i];
        if (!buffer_read_file(script, options->scripts[i], failure)) return FAIL_IN(failure, "--script");
        /* Editors on Windows add a byte order mark, which Lua rejects. */
        if (text_starts_with(script->bytes, BYTE_ORDER_MARK)) {
            script->length -= 3;
            memmove(script->bytes, script->bytes + 3, script->length);
        }
        command_script_sha(span_of_buffer(script), workload->shas[i]);
    }
    return true;
}

static bool load_dataset(struct workload *workload, const struct options *options, struct failure *failure) {
    if (!options->dataset) return true;
    FILE *file = fopen(options->dataset, "rbe");
    if (!file) return FAIL(failure, "--dataset: cannot read %s: %s; check the path", options->dataset, strerror(errno));
    bool fine = dataset_read(&workload->dataset, file, options->most_rows, failure);
    fclose(file);
    return fine || FAIL_IN(failure, "--dataset %s", options->dataset);
}

static bool init_keys(struct workload *workload, const struct options *options, struct failure *failure) {
    struct key_options keys = options->keys;
    if (options->rows_by_key && keys.keyspace == UNSET && keys.max == UNSET) keys.keyspace = workload->dataset.rows;
    return keys_init(&workload->keys, &keys, failure);
}

static bool refills(const struct test *test) {
    for (size_t i = 0; i < test->job_count; i++)
        if (test->jobs[i].refills_on_miss) return true;
    return false;
}

static bool refills_somewhere(const struct workload *workload) {
    for (size_t i = 0; i < workload->test_count; i++)
        if (refills(&workload->tests[i])) return true;
    return false;
}

bool workload_numbers_writes(const struct workload *workload) {
    for (size_t i = 0; i < workload->test_count; i++)
        if (workload->tests[i].numbers_writes) return true;
    return false;
}

static bool delivers(const struct workload *workload, enum delivery delivery) {
    for (size_t i = 0; i < workload->test_count; i++)
        if (workload->tests[i].channels.delivery == delivery) return true;
    return false;
}

/* A flag that no test heeds would give figures for another test than was meant. */
static bool check_delivery(const struct workload *workload, const struct delivery_options *given,
                           struct failure *failure) {
    bool streams = delivers(workload, DELIVERY_STREAM), pubsub = delivers(workload, DELIVERY_PUBSUB);
    bool subscribes = pubsub || delivers(workload, DELIVERY_COUNTED);
    if (!streams && (given->consumers || given->work || given->read_count))
        return FAIL(failure, "--consumers, --work and --read-count need -t stream");
    if (!subscribes && (given->subscribers || given->mode || given->channels_each > 1))
        return FAIL(failure, streams ? "a stream has no subscribers; give --consumers, or use -t pubsub"
                                     : "--subscribe and --channels-each need --subscribers, or -t pubsub");
    if (!subscribes && !streams && (given->channels > 1 || given->prefix || given->first_channel))
        return FAIL(failure, "channels need -t pubsub, -t stream or --subscribers");
    if (pubsub && given->mode == SUBSCRIBE_TRACKING)
        return FAIL(failure,
                    "--subscribe tracking hears of writes, not of messages; use it with a test such as -t set");
    return true;
}

struct template_context workload_context(struct workload *workload, const struct options *options) {
    return (struct template_context){.options = options,
                                     .keys = &workload->keys,
                                     .values = &workload->values,
                                     .shas = workload->shas,
                                     .dataset = &workload->dataset,
                                     .rows_by_key = options->rows_by_key};
}

bool workload_build(struct workload *workload, const struct options *options, struct failure *failure) {
    *workload = (struct workload){0};
    if (!load_dataset(workload, options, failure) || !init_keys(workload, options, failure) ||
        !load_scripts(workload, options, failure))
        return false;
    values_init(&workload->values, &options->values, options->seed);
    struct template_context context = workload_context(workload, options);
    bool fine = options->word_count      ? add_words(workload, context, failure)
                : options->command_count ? add_mix(workload, context, failure)
                : options->replay        ? add_replay(workload, context, failure)
                                         : add_builtins(workload, context, failure);
    if (!fine || !check_delivery(workload, &options->delivery, failure)) return false;
    for (struct test *test = workload->tests; test < workload->tests + workload->test_count; test++)
        if (test->channels.delivery && options->check) channels_describe(&test->channels, options, &test->description);
    if (options->dataset && !workload->dataset.used)
        return FAIL(failure, "--dataset needs a command with a field, as in: SET __field:id__ __field:text__");
    if (options->cache_aside && !refills_somewhere(workload))
        return FAIL(failure, "--cache-aside needs a GET of its own: -t get, or --command 'GET __key__'");
    for (size_t i = 0; i < workload->test_count; i++) test_summarize(&workload->tests[i], options);
    if (options->wait_replicas && !workload_numbers_writes(workload))
        return FAIL(failure, "--wait-replicas needs -t durability; in another workload, end a sequence with ; WAIT");
    return true;
}

static void describe_file(const char *role, const char *path, const struct options *options, struct buffer *out) {
    if (!path) return;
    json_open(out, NULL, '{');
    json_text(out, "role", role);
    json_text(out, "path", path);
    json_count(out, "argument", options_position(options, path));
    json_close(out, '}');
}

static const char *ending(const struct test *test, const struct options *options) {
    if (test->fills) return "keys";
    if (options->duration) return "duration";
    return options->requests ? "requests" : test->replays ? "capture" : "default";
}

void workload_describe(const struct test *test, const struct options *options, struct buffer *out) {
    description_write(&test->description, out);
    json_open(out, "files", '[');
    for (size_t i = 0; i < options->script_count; i++) describe_file("script", options->scripts[i], options, out);
    describe_file("capture", options->replay, options, out);
    describe_file("dataset", options->dataset, options, out);
    describe_file("ca", options->tls.cacert, options, out);
    describe_file("certificate", options->tls.cert, options, out);
    describe_file("key", options->tls.key, options, out);
    json_close(out, ']');
    json_bool(out, "seed_given", options->seed_given);
    json_bool(out, "tls_resume", options->tls.resume);
    json_text(out, "ended_by", ending(test, options));
    json_real(out, "requests_per_job", test->requests_per_job);
    json_bool(out, "follow_ups", refills(test) || (test->numbers_writes && options->wait_replicas));
    if (test->replays) needs_write(&test->needs, test_job_budget(test, options) > test->recording.count, out, stderr);
}

void workload_free(struct workload *workload) {
    for (size_t i = 0; i < workload->test_count; i++) test_free(&workload->tests[i]);
    free(workload->tests);
    for (size_t i = 0; i < LIMIT_SCRIPTS; i++) buffer_free(&workload->scripts[i]);
    buffer_free(&workload->library);
    dataset_free(&workload->dataset);
    keys_free(&workload->keys);
    values_free(&workload->values);
}
