#include "replay/monitor.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/limit.h"
#include "base/memory.h"
#include "base/split.h"

enum { BLOCK_SIZE = 1 << 18 };

struct scanner {
    struct monitor_listener *listener;
    struct buffer decoded;
    struct span *words;
    size_t word_room, line_number;
    bool has_taken, after_return;
};

/* strtod() would take a third of the time of reading. */
static double parse_time(char *text, char **end) {
    uint64_t seconds = 0, micros = 0;
    char *at = text;
    while (at < text + 11 && isdigit((unsigned char)*at)) seconds = 10 * seconds + (uint64_t)(*at++ - '0');
    const char *point = at;
    if (*point == '.')
        for (at++; at < point + 7 && isdigit((unsigned char)*at); at++) micros = 10 * micros + (uint64_t)(*at - '0');
    if (at != point + 7 || *at != ' ') return strtod(text, end);
    *end = at;
    return (double)seconds + (double)micros / 1e6;
}

/* Returns where the command starts, or NULL. */
static const char *parse_heading(char *text, struct monitor_line *line) {
    char *at;
    line->time = parse_time(text, &at);
    if (at == text || !(line->time >= 0 && line->time < 1e11) || !text_starts_with(at, " [")) return NULL;
    char *point = memchr(text, '.', (size_t)(at - text)), *place = at + 2;
    size_t length = strcspn(place, " ");
    line->database = strtoll(place, &at, 10);
    if (strspn(place, "-0123456789") < length) {
        /* Kvrocks has a namespace here, and does not pad its microseconds: 7.250 is 7.000250. */
        at = place + length;
        line->database = 0;
        if (point) line->time = floor(line->time) + (double)strtol(point + 1, NULL, 10) / 1e6;
    }
    const char *end = strstr(at, "] \"");
    if (!end || *at != ' ' || line->database < 0 || line->database > INT32_MAX) return NULL;
    line->client = (struct span){at + 1, (size_t)(end - at - 1)};
    return end + 2;
}

static int hex_value(char digit) { return digit <= '9' ? digit - '0' : (digit | ' ') - 'a' + 10; }

/* For the text behind a backslash. */
static char unescape(const char **text) {
    const char *at = (*text)++;
    switch (*at) {
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case 'a': return '\a';
    case 'b': return '\b';
    default: break;
    }
    if (*at != 'x' || !isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2])) return *at;
    *text += 2;
    return (char)(16 * hex_value(at[1]) + hex_value(at[2]));
}

/* Words exactly as a server writes them: each in double quotes, with one space between. split_line() allocates for
 * each word, and would take minutes over a large capture. */
static bool split_as_written(struct scanner *scanner, const char *at, size_t length, struct monitor_line *line) {
    char *out = buffer_reserve(&scanner->decoded, length);
    for (line->count = 0; *at++ == '"';) {
        char *start = out;
        for (char byte; (byte = *at++) != '"'; *out++ = byte) {
            if (!byte || (byte == '\\' && !*at)) return false;
            if (byte == '\\') byte = unescape(&at);
        }
        if (line->count == scanner->word_room)
            scanner->words = memory_extend(scanner->words, scanner->word_room++, sizeof *scanner->words);
        scanner->words[line->count++] = (struct span){start, (size_t)(out - start)};
        line->words = scanner->words;
        if (*at != ' ') return !*at;
        at++;
    }
    return false;
}

/* What redis-cli prints around the commands, and a shell's echo of Ctrl-C. */
static bool is_chatter(const char *text) {
    return !*text || strcmp(text, "OK") == 0 || strcmp(text, "^C") == 0 || text_starts_with(text, "Warning: ") ||
           text_starts_with(text, "Error: ");
}

static bool read_line(struct scanner *scanner, char *text, size_t length, bool complete, struct failure *failure) {
    while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t')) length--;
    text[length] = '\0';
    if (++scanner->line_number == 1 && text_starts_with(text, BYTE_ORDER_MARK)) text += 3;
    while (*text == ' ' || *text == '\t' || *text == '+') text++;
    struct monitor_line line;
    struct split split = {0};
    const char *command = parse_heading(text, &line);
    if (command ? span_is(line.client, "lua") : is_chatter(text)) return true;
    if (!command || !split_as_written(scanner, command, length, &line)) {
        struct failure cause = {"expected MONITOR output: TIME [DB CLIENT] \"COMMAND\" ..."};
        if (!command || !split_line(&split, command, &cause)) {
            /* Stopping redis-cli can cut its last line short. */
            scanner->listener->cut_short = !complete && scanner->has_taken;
            return scanner->listener->cut_short || FAIL(failure, "line %zu: %s", scanner->line_number, cause.text);
        }
        line.words = split.words;
        line.count = split.count;
    }
    scanner->has_taken = true;
    bool fine = scanner->listener->take(scanner->listener->state, &line, failure);
    if (split.storage) split_free(&split);
    return fine || FAIL_IN(failure, "line %zu", scanner->line_number);
}

/* Leaves the last, unfinished line in `text`. No line ends before `from`. */
static bool read_lines(struct scanner *scanner, struct buffer *text, size_t from, struct failure *failure) {
    char *start = text->bytes, *end = start + text->length;
    *end = '\0';
    for (char *at = start + from; (at += strcspn(at, "\r\n")) < end; start = ++at) {
        if (!*at) return FAIL(failure, "not plain text; save it as UTF-8, and compress it with gzip or not at all");
        bool second_half = scanner->after_return && at == start && *at == '\n';
        scanner->after_return = *at == '\r';
        if (!second_half && !read_line(scanner, start, (size_t)(at - start), true, failure)) return false;
    }
    text->length = (size_t)(end - start);
    if (start != text->bytes) memmove(text->bytes, start, text->length);
    return text->length <= LIMIT_FILE_BYTES || FAIL(failure, "a line is over 1 GiB; remove it");
}

bool monitor_read(int file, struct monitor_listener *listener, struct failure *failure) {
    gzFile input = gzdopen(file, "rb");
    if (!input) memory_exhausted();
    gzbuffer(input, BLOCK_SIZE / 2);
    struct scanner scanner = {.listener = listener};
    struct buffer text = {0};
    bool fine = true;
    for (int got; fine && (got = gzread(input, buffer_reserve(&text, BLOCK_SIZE), BLOCK_SIZE)) > 0;) {
        text.length += (size_t)got;
        fine = read_lines(&scanner, &text, text.length - (size_t)got, failure);
    }
    int error, system_error = errno;
    gzerror(input, &error);
    if (error == Z_ERRNO) fine = FAIL(failure, "cannot read it: %s", strerror(system_error));
    else if (error != Z_OK && error != Z_BUF_ERROR) fine = FAIL(failure, "its gzip data is damaged; copy it again");
    /* A line that lost its end with the compression may look whole. */
    else if (error == Z_BUF_ERROR) listener->cut_short = true;
    else fine = fine && read_line(&scanner, text.bytes, text.length, false, failure);
    gzclose(input);
    buffer_free(&text);
    buffer_free(&scanner.decoded);
    free(scanner.words);
    return fine;
}
