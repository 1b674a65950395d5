/* What a template is compiled with, and where the compiler notes what it finds. */
#pragma once

#include "command/dataset.h"
#include "command/description.h"
#include "command/job.h"

enum { COMMAND_NAME_SIZE = 32 };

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
