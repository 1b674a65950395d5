/* Finds where requests end, and which command each is. It keeps no argument, so a large SET costs no copy. */
#pragma once

#include <stddef.h>

/* Those up to COMMAND_LRANGE are load; the rest are what clients send while they set up. */
enum command { COMMAND_GET, COMMAND_SET, COMMAND_LRANGE, COMMAND_PING, COMMAND_CONFIG, COMMAND_OTHER, COMMANDS };

/* Starts zeroed. */
struct request_reader {
    size_t number, words_left, body_length, body_left, words_read, name_length;
    char name[8];
};

struct request_run {
    enum command command;
    size_t count;
};

/* Moves `*at` past one or more requests of one command, or to `end` with a count of 0. Requests must be arrays of
 * strings. */
struct request_run requests_take(struct request_reader *reader, const char **at, const char *end);
