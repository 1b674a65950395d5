/* Turns a command line into options: the defaults, each flag in turn, and what follows from them together. */
#pragma once

#include "options/options.h"

bool command_line_parse(struct options *options, int argc, char **argv, struct failure *failure);
/* Writes the flags of argv as a JSON array, with the number of words that each takes. It judges no value. */
bool command_line_split(int argc, char **argv, struct buffer *out, struct failure *failure);
