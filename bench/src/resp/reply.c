#include "resp/reply.h"

#include <stddef.h>

#include "options/parse.h"

/* In `left`: an attribute annotates the element after it and is no element itself. */
#define ATTRIBUTE 0x80000000U

enum { CURSOR_DIGITS = 20 };

enum progress { NEEDS_MORE, OPENED, ELEMENT_DONE, BROKEN };

static enum progress broken(struct reply_scanner *scanner, const char *problem) {
    scanner->problem = problem;
    return BROKEN;
}

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static bool is_own_element(const struct reply_scanner *scanner) {
    return scanner->depth == 1 && !(scanner->left[0] & ATTRIBUTE);
}

static void note_empty(struct reply_scanner *scanner) {
    if (is_own_element(scanner) && scanner->index < 64) scanner->reply.empty |= 1ULL << scanner->index;
}

static enum progress take_null(struct reply_scanner *scanner) {
    if (scanner->depth == 0) scanner->reply.kind = REPLY_NULL;
    scanner->reply.nulls += is_own_element(scanner);
    note_empty(scanner);
    return ELEMENT_DONE;
}

static enum progress take_error(struct reply_scanner *scanner, const char *text, size_t length) {
    struct reply *reply = &scanner->reply;
    if (scanner->depth == 0) reply->kind = REPLY_ERROR;
    else if (is_own_element(scanner) && !reply->holds_error) reply->holds_error = true;
    else return ELEMENT_DONE;
    *(char *)mempcpy(reply->error, text, smaller(length, sizeof reply->error - 1)) = '\0';
    return ELEMENT_DONE;
}

static void take_cursor(struct reply_scanner *scanner, struct span text) {
    uint64_t cursor;
    if (text.length <= CURSOR_DIGITS && parse_digits(text, &cursor)) scanner->reply.cursor = cursor;
}

static bool parse_integer(const char *text, size_t length, int64_t *value) {
    bool negative = length > 1 && *text == '-';
    text += negative, length -= negative;
    if (length == 0 || length > 19 || (*text == '0' && (length > 1 || negative))) return false;
    uint64_t magnitude = 0;
    for (size_t i = 0; i < length; i++) {
        if ((unsigned)(text[i] - '0') > 9) return false;
        magnitude = magnitude * 10 + (uint64_t)(text[i] - '0');
    }
    *value = (int64_t)(negative ? -magnitude : magnitude);
    return magnitude <= (uint64_t)INT64_MAX + negative;
}

static enum progress open_aggregate(struct reply_scanner *scanner, char type, int64_t count) {
    if (count == -1 && type != '|') return take_null(scanner);
    if (type == '%' || type == '|') count = count > 0 && count <= LIMIT_REPLY_ELEMENTS ? 2 * count : count;
    if (count < 0 || count > LIMIT_REPLY_ELEMENTS)
        return broken(scanner, "an aggregate of over 2^30 elements, or under 0");
    if (scanner->depth == 0) {
        scanner->reply.kind = type == '>' ? REPLY_PUSH : REPLY_AGGREGATE;
        scanner->reply.elements = (uint32_t)count;
    }
    if (count == 0 && type == '|') return OPENED;
    if (count == 0) {
        note_empty(scanner);
        return ELEMENT_DONE;
    }
    if (scanner->depth == LIMIT_REPLY_DEPTH) return broken(scanner, "a reply nested more than 128 deep");
    scanner->left[scanner->depth++] = (uint32_t)count | (type == '|' ? ATTRIBUTE : 0);
    return OPENED;
}

static enum progress open_string(struct reply_scanner *scanner, char type, int64_t length) {
    if (length == -1 && type != '!') return take_null(scanner);
    if (length < 0 || length > LIMIT_REPLY_STRING) return broken(scanner, "a string of over 4 GiB, or under 0 bytes");
    if (scanner->depth == 0) scanner->reply.kind = REPLY_STRING;
    scanner->string_type = type;
    scanner->string_left = (uint64_t)length + 2;
    scanner->captured = 0;
    return OPENED;
}

static bool is_type(char byte) { return byte && strchr("$*+-:_,#(=!%~>|", byte); }

/* `line` is without its CRLF, and may have been cut to REPLY_TEXT_SIZE. */
static enum progress take_header(struct reply_scanner *scanner, const char *line, size_t length) {
    if (scanner->depth == 0) {
        memset(&scanner->reply, 0, offsetof(struct reply, error));
        scanner->index = 0;
    }
    char type = *line;
    if (scanner->depth == 0 && type != '+') scanner->reply.kind = REPLY_NUMBER; /* until shown otherwise */
    if (type == '+' || type == ',' || type == '#' || type == '(') return ELEMENT_DONE;
    if (type == '-') return take_error(scanner, line + 1, length - 1);
    if (type == '_') return length == 1 ? take_null(scanner) : broken(scanner, "a null with text after it");
    int64_t number;
    if (!parse_integer(line + 1, length - 1, &number)) return broken(scanner, "a length or integer that is no number");
    if (type == ':') {
        scanner->reply.number = number;
        return ELEMENT_DONE;
    }
    if (type == '$' || type == '=' || type == '!') return open_string(scanner, type, number);
    return open_aggregate(scanner, type, number);
}

static enum progress scan_line(struct reply_scanner *scanner, const char **at, const char *end) {
    const char *start = *at;
    if (scanner->line_length == 0 && !is_type(*start)) return broken(scanner, "bytes that are not RESP");
    const char *newline = memchr(start, '\n', (size_t)(end - start));
    size_t taken = (size_t)((newline ? newline : end) - start), length = scanner->line_length + taken;
    *at = newline ? newline + 1 : end;
    if (length > LIMIT_REPLY_LINE) return broken(scanner, "a line of over 1 MiB");
    if (taken) scanner->last_byte = start[taken - 1];
    if (scanner->line_length || !newline) {
        size_t kept = smaller(scanner->line_length, sizeof scanner->line);
        memcpy(scanner->line + kept, start, smaller(taken, sizeof scanner->line - kept));
        start = scanner->line;
    }
    scanner->line_length = newline ? 0 : (uint32_t)length;
    if (!newline) return NEEDS_MORE;
    if (scanner->last_byte != '\r') return broken(scanner, "a line that does not end in CRLF");
    return take_header(scanner, start, smaller(length - 1, sizeof scanner->line));
}

static enum progress scan_string(struct reply_scanner *scanner, const char **at, const char *end) {
    bool may_be_cursor = is_own_element(scanner) && scanner->index == 0;
    if (scanner->string_left > 2) {
        size_t taken = smaller(scanner->string_left - 2, (size_t)(end - *at));
        if (may_be_cursor || scanner->string_type == '!') {
            size_t kept = smaller(taken, sizeof scanner->line - scanner->captured);
            memcpy(scanner->line + scanner->captured, *at, kept);
            scanner->captured += (uint32_t)kept;
        }
        *at += taken;
        scanner->string_left -= taken;
    }
    for (; scanner->string_left && *at < end; scanner->string_left--)
        if (*(*at)++ != (scanner->string_left == 2 ? '\r' : '\n'))
            return broken(scanner, "a string longer than its declared length");
    if (scanner->string_left) return NEEDS_MORE;
    if (scanner->string_type == '!') return take_error(scanner, scanner->line, scanner->captured);
    if (may_be_cursor) take_cursor(scanner, (struct span){scanner->line, scanner->captured});
    return ELEMENT_DONE;
}

/* Passes over the strings in the middle of an aggregate, which is nearly all of a reply such as LRANGE's. */
static void skip_strings(struct reply_scanner *scanner, const char **at, const char *end) {
    if (scanner->depth == 1 && scanner->index == 0) return;
    uint32_t *left = &scanner->left[scanner->depth - 1], skipped = 0, most = (*left & ~ATTRIBUTE) - 1;
    const char *next = *at;
    for (; skipped < most; skipped++) {
        const char *after = reply_skip_string(next, end);
        if (!after) break;
        next = after;
    }
    *at = next;
    *left -= skipped;
    if (scanner->depth == 1) scanner->index += skipped;
}

/* Returns whether the element completed the reply. */
static bool close_element(struct reply_scanner *scanner) {
    for (; scanner->depth > 0; scanner->depth--) {
        uint32_t left = --scanner->left[scanner->depth - 1];
        scanner->index += scanner->depth == 1;
        if (left == ATTRIBUTE) scanner->depth--;
        if (left) return false;
    }
    return true;
}

enum scan reply_scan(struct reply_scanner *scanner, const char **at, const char *end) {
    enum reply_kind kind;
    const char *after = scanner->busy ? NULL : reply_skip_common(*at, end, &kind);
    if (after) {
        memset(&scanner->reply, 0, offsetof(struct reply, error));
        scanner->reply.kind = kind;
        *at = after;
        return SCAN_REPLY;
    }
    while (*at < end) {
        scanner->busy = true;
        if (scanner->depth && !scanner->string_left && !scanner->line_length) skip_strings(scanner, at, end);
        if (*at == end) break;
        enum progress progress = scanner->string_left ? scan_string(scanner, at, end) : scan_line(scanner, at, end);
        if (progress == BROKEN) return SCAN_BROKEN;
        if (progress == ELEMENT_DONE && close_element(scanner)) {
            scanner->busy = false;
            return SCAN_REPLY;
        }
    }
    return SCAN_MORE;
}
