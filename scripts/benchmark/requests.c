#include "requests.h"

#include <stdbool.h>
#include <string.h>

static enum command command_named(const char *name) {
    static const char names[][8] = {"GET", "SET", "LRANGE", "PING", "CONFIG"};
    enum command command = COMMAND_GET;
    while (command < COMMAND_OTHER && memcmp(name, names[command], sizeof *names) != 0) command++;
    return command;
}

static const char *take_header(struct request_reader *reader, const char *at, const char *end) {
    size_t number = reader->number;
    for (; at < end && *at != '\n'; at++)
        if (*at >= '0' && *at <= '9') number = number * 10 + (size_t)(*at - '0');
    reader->number = at == end ? number : 0;
    if (at == end) return at;
    if (reader->words_left) reader->body_left = reader->body_length = number + 2;
    else *reader = (struct request_reader){.words_left = number};
    return at + 1;
}

static const char *take_body(struct request_reader *reader, const char *at, const char *end) {
    size_t taken = reader->body_left < (size_t)(end - at) ? reader->body_left : (size_t)(end - at);
    for (size_t i = 0; reader->words_read == 0 && i < taken && reader->name_length < sizeof reader->name; i++)
        if (at[i] > ' ') reader->name[reader->name_length++] = (char)(at[i] & ~0x20);
    reader->body_left -= taken;
    return at + taken;
}

struct request_run requests_take(struct request_reader *reader, const char **at, const char *end) {
    const char *start = *at, *next = start;
    bool complete = false, from_its_start = !reader->words_left && *start == '*';
    while (next < end && !complete) {
        if (!reader->body_left) {
            next = take_header(reader, next, end);
            continue;
        }
        next = take_body(reader, next, end);
        if (reader->body_left) break;
        reader->words_read++;
        complete = --reader->words_left == 0;
    }
    struct request_run run = {command_named(reader->name), complete};
    /* A pipeline of GETs differs only in each last word, so one comparison finds the next request's end. */
    if (complete && from_its_start && reader->words_read > 1) {
        size_t length = (size_t)(next - start), shared = length - reader->body_length;
        for (; (size_t)(end - next) >= length && memcmp(next, start, shared) == 0; next += length) run.count++;
    }
    *at = next;
    return run;
}
