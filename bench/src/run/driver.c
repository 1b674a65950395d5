#include "run/driver.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "options/parse.h"

enum { MOST_PENDING = 1 << 20 };

void driver_read(struct driver *driver) {
    char bytes[4096];
    ssize_t got = read(STDIN_FILENO, bytes, sizeof bytes);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (got > 0) buffer_append(&driver->pending, bytes, (size_t)got);
    driver->closed = got <= 0 || driver->pending.length > MOST_PENDING;
}

bool driver_has_line(const struct driver *driver) {
    return driver->pending.length && memchr(driver->pending.bytes, '\n', driver->pending.length);
}

static bool parse_instant(const char *text, uint64_t *start, struct failure *failure) {
    double instant, wall = clock_seconds(clock_read(CLOCK_REALTIME));
    uint64_t now = clock_now();
    if (!parse_real(text, 0, wall + LIMIT_SECONDS, &instant, failure)) return false;
    *start = instant > wall ? now + (uint64_t)((instant - wall) * (double)SECOND) : 0;
    return true;
}

static bool parse_line(char *line, struct instruction *instruction, struct failure *failure) {
    static const char spaces[] = " \t\r";
    char *rest;
    const char *verb = strtok_r(line, spaces, &rest);
    *instruction = (struct instruction){.ends_test = verb && strcmp(verb, "next") == 0, .duration = NEVER};
    bool known = instruction->ends_test || (verb && strcmp(verb, "go") == 0);
    while (known) {
        const char *word = strtok_r(NULL, spaces, &rest);
        if (!word) break;
        const char *value = strtok_r(NULL, spaces, &rest);
        bool is_for = strcmp(word, "for") == 0;
        known = value && !instruction->ends_test && (is_for || strcmp(word, "at") == 0);
        if (known && !(is_for ? parse_duration(value, 0.001, LIMIT_SECONDS, &instruction->duration, failure)
                              : parse_instant(value, &instruction->start, failure)))
            return false;
    }
    return known || FAIL(failure, "expected `go [for TIME] [at UNIX_TIME]` or `next`");
}

bool driver_take(struct driver *driver, struct instruction *instruction, struct failure *failure) {
    struct buffer *pending = &driver->pending;
    char *end = memchr(pending->bytes, '\n', pending->length);
    *end++ = '\0';
    bool fine = parse_line(pending->bytes, instruction, failure);
    pending->length -= (size_t)(end - pending->bytes);
    memmove(pending->bytes, end, pending->length);
    return fine || FAIL_IN(failure, "--driven");
}
