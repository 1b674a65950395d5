/* Finds where replies end in a stream of RESP2 or RESP3, and the few facts about each that are counted.
 *
 * It copies no payload and allocates nothing, whatever the server declares. hiredis's reader does both, which
 * costs more than all other work at deep pipelines and with large values. A property test holds the two equal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/limit.h"

enum reply_kind { REPLY_SIMPLE, REPLY_NUMBER, REPLY_STRING, REPLY_NULL, REPLY_AGGREGATE, REPLY_ERROR, REPLY_PUSH };

enum { REPLY_TEXT_SIZE = 320 };

struct reply {
    enum reply_kind kind;
    /* The rest describes an aggregate's own elements, not those nested deeper. */
    uint32_t elements, nulls;
    uint64_t empty; /* a bit for each of the first 64 that is null or an empty aggregate */
    bool holds_error;
    uint64_t cursor;             /* the first, if it is a string that spells a 64-bit number */
    char error[REPLY_TEXT_SIZE]; /* the start of the error, or of the first error among the elements */
    int64_t number;              /* of a reply that is an integer */
};

/* Starts zeroed. */
struct reply_scanner {
    bool busy; /* in the middle of a reply */
    char string_type;
    uint32_t depth, line_length, captured, index;
    uint64_t string_left; /* with its CRLF */
    char last_byte;
    const char *problem; /* after SCAN_BROKEN */
    struct reply reply;  /* after SCAN_REPLY */
    char line[REPLY_TEXT_SIZE];
    uint32_t left[LIMIT_REPLY_DEPTH];
};

enum scan { SCAN_MORE, SCAN_REPLY, SCAN_BROKEN };

/* Moves `*at` past one reply, or to `end`. */
enum scan reply_scan(struct reply_scanner *scanner, const char **at, const char *end);

/* The end of the bulk string at `at`, or NULL unless all of it is there and well formed. */
static inline const char *reply_skip_string(const char *at, const char *end) {
    if (end - at < 7 || *at != '$' || (unsigned)(at[1] - '1') > 8) return NULL;
    const char *digit = at + 2, *last = at + 7 < end - 2 ? at + 7 : end - 2;
    long length = at[1] - '0';
    while (digit < last && (unsigned)(*digit - '0') <= 9) length = length * 10 + (*digit++ - '0');
    if (end - digit < length + 4 || memcmp(digit, "\r\n", 2) != 0 || memcmp(digit + 2 + length, "\r\n", 2) != 0)
        return NULL;
    return digit + length + 4;
}

/* The shortcut for the commonest replies, when the scanner is not busy: the reply's end, or NULL if
 * reply_scan() must look. */
static inline const char *reply_skip_common(const char *at, const char *end, enum reply_kind *kind) {
    const char *after = reply_skip_string(at, end);
    *kind = REPLY_STRING;
    if (after || end - at < 5) return after;
    *kind = *at == '+' ? REPLY_SIMPLE : REPLY_NULL;
    return memcmp(at, "+OK\r\n", 5) == 0 || memcmp(at, "$-1\r\n", 5) == 0 ? at + 5 : NULL;
}
