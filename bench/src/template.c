#include "template.h"

#include <ctype.h>
#include <hiredis/sds.h>
#include <stdlib.h>
#include <string.h>

#include "argument.h"
#include "memory.h"

static bool name_command(struct command_names *names, struct span word, uint32_t *index, struct failure *failure) {
    char name[COMMAND_NAME_SIZE] = {0};
    for (size_t i = 0; i < word.length && i < sizeof name - 1; i++)
        name[i] = (char)(isgraph((unsigned char)word.bytes[i]) ? toupper((unsigned char)word.bytes[i]) : '?');
    for (*index = 0; *index < names->count; ++*index)
        if (strcmp(names->names[*index], name) == 0) return true;
    if (names->count == LIMIT_COMMAND_NAMES)
        return FAIL(failure, "more than %d different commands", LIMIT_COMMAND_NAMES);
    names->names = memory_extend(names->names, names->count, sizeof *names->names);
    memcpy(names->names[names->count++], name, sizeof name);
    return true;
}

static bool compile_arguments(struct builder *builder, struct step *step, struct command_words command, size_t key,
                              struct failure *failure) {
    const struct template_context *context = builder->context;
    size_t noted = !context->description ? 0
                   : context->literal    ? description_replayed_words(command.words, command.count)
                                         : command.count;
    struct word *words = noted ? memory_new(noted, sizeof *words) : NULL;
    bool fine = true;
    if (!context->bare) buffer_printf(&step->request.text, "*%zu\r\n", command.count);
    for (size_t i = 0; fine && i < command.count; i++)
        fine = argument_compile(builder, command.words[i], &step->request, key && i == key ? &step->key : NULL,
                                i < noted ? &words[i] : NULL, failure);
    if (fine && noted) description_add(context->description, words, noted, context->literal, noted < command.count);
    for (size_t i = 0; i < noted; i++) buffer_free(&words[i].text);
    free(words);
    return fine;
}

static bool compile_step(struct builder *builder, struct step *step, struct command_words command,
                         struct failure *failure) {
    const struct template_context *context = builder->context;
    struct span name = command.words[0];
    if (!command_has_one_reply(name))
        return FAIL(failure, "%.*s does not give one reply per request, so it cannot be measured", (int)name.length,
                    name.bytes);
    if (!name_command(context->names, name, &step->command, failure)) return false;
    step->lookup = command_lookup(name);
    step->is_exec = span_is(name, "exec");
    step->reads_only = command_reads_only(name);

    size_t key = context->options->cluster ? command_first_key(command.words, command.count) : 0;
    builder->saw_cursor = false;
    if (!compile_arguments(builder, step, command, key, failure)) return false;
    pattern_finish(&step->request);
    if (key) step->route = &step->key;
    step->returns_cursor = builder->saw_cursor;
    return true;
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
        }
    }
    /* WAIT belongs with the write before it. */
    for (uint32_t i = 1; i < job->step_count; i++)
        if (!job->steps[i].route) job->steps[i].route = job->steps[i - 1].route;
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
        step->plain = !step->is_exec && !step->returns_cursor && step->lookup != LOOKUP_EACH && !refills;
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

bool split_line(struct split *split, const char *line, struct failure *failure) {
    int count = 0;
    *split = (struct split){.storage = sdssplitargs(line, &count)};
    if (!split->storage) return FAIL(failure, "a quote is not closed, or has no space after it");
    split->count = (size_t)count;
    split->words = memory_new(split->count, sizeof *split->words);
    for (size_t i = 0; i < split->count; i++)
        split->words[i] = (struct span){split->storage[i], sdslen(split->storage[i])};
    return true;
}

void split_free(struct split *split) {
    sdsfreesplitres(split->storage, (int)split->count);
    free(split->words);
}
