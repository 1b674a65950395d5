/* redis-benchmark's built-in tests, with its names, order and keys, as command templates. */
#pragma once

#include "workload/channels.h"

struct builtin {
    const char *title; /* NULL ends the table */
    const char *names; /* that select it after -t, separated by | */
    const char *text;
    enum delivery delivery; /* with one, the text comes from the channels */
    bool bare, on_request;
    bool calls_function; /* of a library that set-up must load */
    bool numbers_writes; /* its __key__ is a new one each time, and is read back at the end */
};

extern const struct builtin builtins[];

/* `list` is the value of -t, or NULL. */
bool builtin_selected(const struct builtin *builtin, const char *list);
bool builtin_check_names(const char *list, struct failure *failure);
/* A Lua library of that many functions, which do nothing. They return nil if `take_keys`, and otherwise 0. */
void builtin_write_library(uint64_t functions, bool take_keys, struct buffer *out);
void builtin_write_template(const struct builtin *builtin, const struct options *options, bool has_range,
                            struct buffer *line);
