/* The table of flags: it says what each one sets, and writes --help. */
#pragma once

#include <stdio.h>

#include "options/options.h"

struct flag;

/* Reads the flag at argv[*next] with its value, and moves past them. */
bool flag_read(int argc, char **argv, int *next, const struct flag **found, const char **value,
               struct failure *failure);
bool flag_apply(struct options *options, const struct flag *flag, const char *value, struct failure *failure);
const char *flag_name(const struct flag *flag);

void flags_print_help(FILE *stream);
