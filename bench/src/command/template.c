#include "command/template.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "command/argument.h"
#include "command/placeholder.h"

static bool name_command(const struct template_context *context, struct span word, uint32_t *index,
                         struct failure *failure) {
    struct command_names *names = context->names;
    char name[COMMAND_NAME_SIZE] = {0};
    for (size_t i = 0; i < word.length && i < sizeof name - 1; i++)
        name[i] = (char)(isgraph((unsigned char)word.bytes[i]) ? toupper((unsigned char)word.bytes[i]) : '?');
    size_t stem = strnlen(name, sizeof name - sizeof "#512");
    unsigned namesakes = 1;
    for (*index = 0; *index < names->count; ++*index) {
        if (strcmp(names->names[*index], name) != 0) continue;
        if (!context->origins || context->origins[*index] == word.bytes) return true;
        snprintf(name + stem, sizeof name - stem, "#%u", ++namesakes);
    }
    if (names->count == LIMIT_COMMAND_NAMES)
        return FAIL(failure, "more than %d different commands", LIMIT_COMMAND_NAMES);
    if (context->origins) context->origins[names->count] = word.bytes;
    names->names = memory_extend(names->names, names->count, sizeof *names->names);
    memcpy(names->names[names->count++], name, sizeof name);
    return true;
}

static bool starts_with_placeholder(struct span word, enum placeholder_kind kind, struct placeholder *found) {
    struct failure left_to_the_compiler;
    return word.length && placeholder_take(&word, found, &left_to_the_compiler) && found->kind == kind;
}

/* Begins a request with its number of words. A last word of __expiry:NAME__ is two words or none, by the row: it is
 * taken off the command, and `expiry` is set to the bytes that end the request. */
static bool begin_request(struct builder *builder, struct pattern *request, struct command_words *command,
                          const struct column **expiry, struct failure *failure) {
    const struct template_context *context = builder->context;
    struct span last = command->words[command->count - 1];
    struct placeholder found;
    if (context->literal || command->count == 1 || !starts_with_placeholder(last, PLACEHOLDER_EXPIRY, &found) ||
        found.text.length < last.length) {
        if (!context->bare) buffer_printf(&request->text, "*%zu\r\n", command->count);
        return true;
    }
    *expiry = dataset_expiry(context->dataset, found.name, failure);
    if (!*expiry) return FAIL_IN(failure, "%.*s", (int)last.length, last.bytes);
    buffer_printf(&request->text, "*");
    argument_append_column(builder, request, dataset_word_counts(context->dataset, *expiry, --command->count));
    buffer_printf(&request->text, "\r\n");
    return true;
}

static bool compile_arguments(struct builder *builder, struct step *step, struct command_words command, size_t key,
                              struct failure *failure) {
    const struct template_context *context = builder->context;
    const struct column *expiry = NULL;
    if (!begin_request(builder, &step->request, &command, &expiry, failure)) return false;
    size_t noted = !context->description ? 0
                   : context->literal
                       ? description_replayed_words(command_first_key(command.words, command.count), command.count)
                       : command.count;
    struct word *words = noted ? memory_new(noted, sizeof *words) : NULL;
    size_t stride = context->literal ? 0 : command_key_stride(command.words[0]);
    bool fine = true;
    for (size_t i = 0; fine && i < command.count; i++) {
        builder->in_value = i > 1 && (!stride || (i - 1) % stride);
        fine = argument_compile(builder, command.words[i], &step->request, key && i == key ? &step->key : NULL,
                                i < noted ? &words[i] : NULL, failure);
        if (i == 1) builder->job->key_variables = builder->job->variable_count;
    }
    if (expiry) argument_append_column(builder, &step->request, expiry);
    if (fine && noted)
        description_add(context->description, words, noted, context->literal, noted < command.count || expiry);
    for (size_t i = 0; i < noted; i++) buffer_free(&words[i].text);
    free(words);
    return fine;
}

static bool compile_step(struct builder *builder, struct step *step, struct command_words command,
                         struct failure *failure) {
    const struct template_context *context = builder->context;
    struct span name = command.words[0];
    if (!context->literal && memmem(name.bytes, name.length, "__field:", strlen("__field:")))
        return FAIL(failure, "a command's name cannot come from a data set; for recorded commands, use --replay");
    if (!command_has_one_reply(name))
        return FAIL(failure, "%.*s does not give one reply per request, so it cannot be measured", (int)name.length,
                    name.bytes);
    if (context->options->cluster && span_is(name, "select") && command.count > 1 && !span_is(command.words[1], "0"))
        return FAIL(failure, "in a cluster a SELECT would reach one node only; use --dbnum");
    if (!name_command(context, name, &step->command, failure)) return false;
    uint64_t database = 0;
    if (builder->job->step_count > 1 && span_is(name, "select") && command.count == 2 &&
        parse_digits(command.words[1], &database) && database > builder->job->highest_select)
        builder->job->highest_select = database;
    step->lookup = command_lookup(name);
    step->blocks = command_blocking(command.words, command.count).kind;
    step->is_exec = span_is(name, "exec");
    step->is_wait = span_is(name, "wait") && command.count == 3;
    step->reads_only = command_reads_only(name);

    bool needs_key = context->options->cluster || context->options->failures || context->numbers_writes;
    size_t key = needs_key ? command_first_key(command.words, command.count) : 0;
    builder->saw_cursor = false;
    if (!compile_arguments(builder, step, command, step->is_wait ? 1 : key, failure)) return false;
    pattern_finish(&step->request);
    if (key) step->route = &step->key;
    step->returns_cursor = builder->saw_cursor;
    return true;
}

static void attach_waits(struct job *job) {
    /* WAIT belongs with the write before it. */
    for (uint32_t i = 1; i < job->step_count; i++)
        if (!job->steps[i].route) job->steps[i].route = job->steps[i - 1].route;
    /* It covers only the writes of its own connection, so a redirect must move it too. */
    for (uint32_t i = 1; i < job->step_count; i++) {
        if (!job->steps[i].is_wait || job->steps[i].unit_first != i || job->steps[i - 1].reads_only) continue;
        job->steps[i].unit_first = job->steps[i - 1].unit_first;
        for (uint32_t earlier = job->steps[i].unit_first; earlier < i; earlier++) job->steps[earlier].unit_last = i;
    }
}

/* A transaction is one unit: all of it goes to one node, and a redirect moves all of it. */
static bool mark_units(struct job *job, const struct command_words *commands, struct failure *failure) {
    for (uint32_t first = 0, last; first < job->step_count; first = last + 1) {
        last = first;
        if (job->step_count > 1 && span_is(commands[first].words[0], "multi")) {
            while (last < job->step_count && !job->steps[last].is_exec && !span_is(commands[last].words[0], "discard"))
                last++;
            if (last == job->step_count) return FAIL(failure, "MULTI has no EXEC; end the sequence with ; EXEC");
        }
        const struct pattern *route = NULL;
        for (uint32_t i = first; i <= last && !route; i++) route = job->steps[i].route;
        for (uint32_t i = first; i <= last; i++) {
            struct step *step = &job->steps[i];
            step->unit_first = first;
            step->unit_last = last;
            step->route = route;
            if (first == last) continue;
            if (step->lookup == LOOKUP_ONE && i > first && i - first <= 64)
                job->steps[last].queued_lookups |= 1ULL << (i - first - 1);
            step->reads_only = step->returns_cursor = false;
            step->blocks = BLOCKS_NEVER;
        }
    }
    attach_waits(job);
    return true;
}

static bool compile_refill(struct builder *builder, struct span key, struct failure *failure) {
    const struct span words[] = {span_of("SET"), key, span_of("__data__"), span_of("EX"), span_of("__ttl__")};
    size_t count = builder->context->options->values.ttl.high ? 5 : 3;
    struct step *step = &builder->job->steps[1];
    builder->job->refills_on_miss = true;
    step->unit_first = step->unit_last = 1;
    /* Counting from the start again makes the key's placeholders mean the GET's variables. */
    memset(builder->next_ordinal, 0, sizeof builder->next_ordinal);
    return compile_step(builder, step, (struct command_words){words, count}, failure);
}

bool template_compile(struct job *job, const struct template_context *context, const struct command_words *commands,
                      size_t command_count, struct failure *failure) {
    bool refills = context->options->cache_aside && !context->literal && command_count == 1 && commands[0].count == 2 &&
                   span_is(commands[0].words[0], "get");
    *job = (struct job){
        .steps = memory_new(command_count + refills, sizeof *job->steps),
        .step_count = (uint32_t)command_count,
        .first_key = NO_VARIABLE,
        .tag = NO_VARIABLE,
        .pattern = (enum key_pattern)context->options->keys.pattern,
        .database = -1,
    };
    struct builder builder = {.context = context, .job = job};
    for (size_t i = 0; i < command_count; i++)
        if (!compile_step(&builder, &job->steps[i], commands[i], failure)) return false;
    if (!mark_units(job, commands, failure)) return false;
    if (refills && !compile_refill(&builder, commands[0].words[1], failure)) return false;
    for (uint32_t i = 0; i < job->step_count + job->refills_on_miss; i++) {
        struct step *step = &job->steps[i];
        step->reply_matters = step->returns_cursor || step->is_wait || job->numbers_writes;
        step->reply_matters |= job->stamp != 0;
        step->plain =
            !step->is_exec && !step->reply_matters && step->lookup != LOOKUP_EACH && !refills && !step->blocks;
    }
    return true;
}

bool template_compile_sequence(struct job *job, const struct template_context *context, struct command_words words,
                               size_t data_from, struct failure *failure) {
    struct command_words *commands = NULL;
    size_t count = 0;
    bool fine = true;
    for (size_t first = 0, end; fine && first < words.count; first = end + 1) {
        for (end = first; end < words.count && (end >= data_from || !span_is(words.words[end], ";"));) end++;
        struct command_words command = {words.words + first, end - first};
        uint64_t repeats;
        if (command.count > 1 && parse_digits(command.words[0], &repeats)) command.words++, command.count--;
        else repeats = 1;
        if (command.count == 0) fine = FAIL(failure, "a ; has no command before it");
        if (repeats > LIMIT_JOB_COMMANDS - count)
            fine = FAIL(failure, "a sequence holds at most %d commands", LIMIT_JOB_COMMANDS);
        for (; fine && repeats > 0; repeats--) {
            commands = memory_extend(commands, count, sizeof *commands);
            commands[count++] = command;
        }
    }
    if (fine && count == 0) fine = FAIL(failure, "the command is empty");
    fine = fine && template_compile(job, context, commands, count, failure);
    free(commands);
    return fine;
}
