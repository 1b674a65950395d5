/* Compiles the words of a command template into a job. Built-in tests, custom commands, mixes and captures all
 * come through here. */
#pragma once

#include "command/context.h"

struct command_words {
    const struct span *words;
    size_t count;
};

/* After a failure too, the job must be given to job_free(). */
bool template_compile(struct job *job, const struct template_context *context, const struct command_words *commands,
                      size_t command_count, struct failure *failure);

/* The same for words in which ";" separates commands, and a number before a command repeats it. Words from
 * `data_from` on are never separators. */
bool template_compile_sequence(struct job *job, const struct template_context *context, struct command_words words,
                               size_t data_from, struct failure *failure);
