/* Compiles the words of a command template into a job. Built-in tests, custom commands, mixes and captures all
 * come through here. */
#pragma once

#include "command/dataset.h"
#include "command/description.h"
#include "command/job.h"

enum { COMMAND_NAME_SIZE = 32, SHA_SIZE = 41 };

/* The distinct commands of a test, in capitals: results are kept for each. */
struct command_names {
    char (*names)[COMMAND_NAME_SIZE];
    size_t count;
};

struct template_context {
    const struct options *options;
    const struct keys *keys;
    const struct values *values;
    const char (*shas)[SHA_SIZE];
    struct dataset *dataset;
    struct command_names *names;
    const char **origins;            /* under --by-line: the word that each name was made from */
    struct description *description; /* NULL if none is wanted */
    bool literal;                    /* placeholders are plain text */
    bool rows_by_key;                /* the row follows from the job's first key number */
    bool shares_key;                 /* every key of the job has the same number */
    bool numbers_writes;             /* __key__ names a key that was never written before */
    bool stamps;                     /* a value ends in a stamp */
    bool bare;                       /* an inline command: the words and CRLF, with no RESP framing */
};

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

/* Splits a line at spaces, with redis-cli's quoting. */
struct split {
    struct span *words;
    size_t count;
    char **storage;
};

bool split_line(struct split *split, const char *line, struct failure *failure);
void split_free(struct split *split);
