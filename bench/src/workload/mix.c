#include "workload/mix.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/split.h"
#include "command/placeholder.h"

/* One --command. */
struct entry {
    struct split split;
    uint64_t weight;
    enum key_pattern pattern;
    bool reads;
};

static uint64_t count_keys(const struct entry *entry) {
    uint64_t keys = 0;
    for (size_t i = 0; i < entry->split.count; i++) {
        struct placeholder found;
        struct failure left_to_the_compiler;
        for (struct span rest = entry->split.words[i];
             rest.length && placeholder_take(&rest, &found, &left_to_the_compiler);)
            keys += found.kind == PLACEHOLDER_KEY || found.kind == PLACEHOLDER_RAND_INT ||
                    found.kind == PLACEHOLDER_RAND_NTH;
    }
    return keys * entry->weight;
}

/* The entry after the one that ends the MULTI of `first`, or the WATCH; just the next one if it begins neither. */
static const struct entry *transaction_end(const struct entry *first, const struct entry *end) {
    bool queues = false, watches = false;
    for (const struct entry *entry = first; entry < end; entry++) {
        const struct span *words = entry->split.words;
        for (size_t i = 0; i < entry->split.count; i++) {
            if (i > 0 && !span_is(words[i - 1], ";")) continue;
            if (span_is(words[i], "exec") || span_is(words[i], "discard")) queues = watches = false;
            queues |= span_is(words[i], "multi");
            watches = span_is(words[i], "watch") || (watches && !span_is(words[i], "unwatch"));
        }
        if (!queues && !watches) return entry + 1;
    }
    return queues ? NULL : first + 1;
}

/* A job has one pattern, and its keys follow each other. Entries that walk through the keys each on their own stay
 * in step, so once joined they share a key. */
static bool settle_keys(const struct entry *first, const struct entry *end, struct template_context *context,
                        enum key_pattern *pattern, struct failure *failure) {
    uint64_t keyed = 0, keys = 0;
    bool patterns_differ = false;
    for (const struct entry *entry = first; entry < end; entry++) {
        uint64_t count = count_keys(entry);
        if (count && !keyed++) *pattern = entry->pattern;
        patterns_differ |= count && entry->pattern != *pattern;
        keys += count;
    }
    bool walk_together = keyed > 1 && *pattern >= KEYS_SEQUENTIAL;
    context->shares_key = context->options->transaction || walk_together;
    if (context->options->transaction || (!patterns_differ && (!walk_together || keys == keyed))) return true;
    return FAIL(failure, "in a cluster a transaction's commands must choose their keys alike; give them one key "
                         "pattern and one key each, or add --transaction");
}

/* WATCH holds only on its own connection. Commands before the first key go where that does. */
static void keep_on_primary(struct job *job) {
    for (uint32_t i = job->step_count; i-- > 0;) {
        job->steps[i].reads_only = false;
        if (!job->steps[i].route && i + 1 < job->step_count) job->steps[i].route = job->steps[i + 1].route;
    }
}

static bool add_job(struct test *test, struct template_context context, const struct entry *first,
                    const struct entry *end, struct failure *failure) {
    bool joins = end - first > 1;
    enum key_pattern pattern = first->pattern;
    if (!settle_keys(first, end, &context, &pattern, failure)) return false;
    struct span *words = NULL;
    size_t count = 0;
    uint64_t commands = 0;
    for (const struct entry *entry = first; joins && entry < end; entry++) commands += entry->weight;
    if (commands > LIMIT_JOB_COMMANDS)
        return FAIL(failure, "a transaction holds at most %d commands; lower the weights", LIMIT_JOB_COMMANDS);
    for (const struct entry *entry = first; entry < end; entry++) {
        for (uint64_t repeats = joins ? entry->weight : 1; repeats > 0; repeats--) {
            for (size_t i = 0; i <= entry->split.count; i++) {
                words = memory_extend(words, count, sizeof *words);
                words[count++] = i < entry->split.count ? entry->split.words[i] : span_of(";");
            }
        }
    }
    test->weights[test->job_count] = joins ? 1 : first->weight;
    struct job *job = test_add_job(test);
    bool fine = template_compile_sequence(job, &context, (struct command_words){words, count - 1}, count, failure);
    free(words);
    job->pattern = pattern;
    /* With more in flight, the commands of two transactions would mingle on a connection. */
    job->stepwise = joins && context.options->pipeline == 1;
    for (uint32_t i = 0; fine && first->reads && i < job->step_count; i++)
        job->steps[i].reads_only = job->steps[i].unit_first == job->steps[i].unit_last;
    if (fine && (joins || context.options->transaction)) keep_on_primary(job);
    return fine;
}

static bool add_jobs(struct test *test, const struct template_context *context, const struct entry *entries,
                     struct failure *failure) {
    const struct options *options = context->options;
    const struct entry *end = entries + options->command_count;
    for (const struct entry *first = entries, *next; first < end; first = next) {
        next = options->transaction ? end : options->cluster ? transaction_end(first, end) : first + 1;
        if (!next) failure_set(failure, "MULTI has no EXEC after it; add one");
        else if (next - first > 1 && !options->in_order && !options->transaction)
            failure_set(failure, "a mix is drawn at random, which would tear the transaction apart; add --in-order, "
                                 "or write it as one --command 'MULTI ; ... ; EXEC'");
        else if (add_job(test, *context, first, next, failure)) continue;
        return FAIL_IN(failure, "--command '%.60s'%s", options->commands[first - entries].text,
                       next && next - first > 1 ? " and those after it" : "");
    }
    return true;
}

bool mix_compile(struct test *test, const struct template_context *context, struct failure *failure) {
    const struct options *options = context->options;
    struct entry *entries = memory_new(options->command_count, sizeof *entries);
    bool fine = true;
    for (size_t i = 0; fine && i < options->command_count; i++) {
        const struct command_option *command = &options->commands[i];
        entries[i].weight = command->weight;
        entries[i].reads = command->reads;
        entries[i].pattern =
            (enum key_pattern)(command->key_pattern >= 0 ? command->key_pattern : options->keys.pattern);
        fine = split_line(&entries[i].split, command->text, failure) ||
               FAIL_IN(failure, "--command '%.60s'", command->text);
    }
    const char *origins[LIMIT_COMMAND_NAMES] = {0};
    struct template_context naming = *context;
    naming.origins = options->by_line ? origins : NULL;
    fine = fine && add_jobs(test, &naming, entries, failure);
    for (size_t i = 0; i < options->command_count; i++) split_free(&entries[i].split);
    free(entries);
    if (!fine) return false;

    double weights[LIMIT_MIX];
    for (size_t i = 0; i < test->job_count; i++) weights[i] = (double)test->weights[i];
    weighted_choice_init(&test->mix, weights, test->job_count);
    for (size_t i = 0; i < test->commands.count; i++)
        buffer_printf(&test->title, "%s%s", i ? "+" : "", test->commands.names[i]);
    return true;
}
