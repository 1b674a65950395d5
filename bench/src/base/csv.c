#include "base/csv.h"

#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static bool starts_with(const char *at, const char *end, const char *text) {
    return (size_t)(end - at) >= strlen(text) && memcmp(at, text, strlen(text)) == 0;
}

static bool is_line_end(char byte) { return byte == '\n' || byte == '\r'; }

static bool convert_utf16(struct buffer *text, struct failure *failure) {
    struct buffer converted = {0};
    size_t left = text->length, room = 2 * left;
    char *from = text->bytes, *to = buffer_reserve(&converted, room);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool opened = (intptr_t)converter != -1, fine = opened && iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    if (opened) iconv_close(converter);
    converted.length = (size_t)(to - converted.bytes);
    buffer_free(text);
    *text = converted;
    return fine || FAIL(failure, "its UTF-16 cannot be read; save it as UTF-8");
}

static void find_separator(struct csv *csv) {
    size_t all[256] = {0}, spaced[256] = {0};
    bool quoted = false, begun = false;
    for (const char *at = csv->at; at < csv->end && (quoted || !begun || !is_line_end(*at)); at++) {
        quoted ^= *at == '"';
        begun |= !strchr(",;\t\r\n ", *at);
        if (!begun && is_line_end(*at)) all[','] = all[';'] = all['\t'] = spaced[','] = spaced[';'] = spaced['\t'] = 0;
        if (quoted) continue;
        all[(unsigned char)*at]++;
        spaced[(unsigned char)*at] += at + 1 < csv->end && at[1] == ' ';
    }
    csv->separator = all['\t'] ? '\t' : all[';'] > all[','] ? ';' : all[','] ? ',' : -1;
    csv->spaced = csv->separator >= 0 && spaced[csv->separator] == all[csv->separator];
}

bool csv_open(struct csv *csv, struct buffer *text, struct failure *failure) {
    *csv = (struct csv){.next_line = 1};
    const char *start = text->bytes, *end = start + text->length;
    if (starts_with(start, end, "PK\3\4") || starts_with(start, end, "\xd0\xcf\x11\xe0"))
        return FAIL(failure, "it is a workbook or an archive; save the sheet as CSV");
    if (starts_with(start, end, "\x1f\x8b")) return FAIL(failure, "it is compressed; unpack it with gunzip");
    if ((starts_with(start, end, "\xff\xfe") || starts_with(start, end, "\xfe\xff")) && !convert_utf16(text, failure))
        return false;
    csv->at = text->bytes;
    csv->end = text->bytes + text->length;
    if (starts_with(csv->at, csv->end, BYTE_ORDER_MARK)) csv->at += 3;
    /* Excel's hint says no more than the header does. */
    if (starts_with(csv->at, csv->end, "sep=") && csv->end - csv->at > 5 && is_line_end(csv->at[5])) csv->at += 5;
    find_separator(csv);
    return true;
}

static bool ends_cell(const struct csv *csv, const char *at) {
    return at == csv->end || *at == csv->separator || is_line_end(*at);
}

/* Of the quoted cell at hand; NULL if it has none. */
static char *closing_quote(const struct csv *csv) {
    for (char *at = csv->at + 1; (at = memchr(at, '"', (size_t)(csv->end - at))); at += 2)
        if (at + 1 == csv->end || at[1] != '"') return at;
    return NULL;
}

static struct span unquote(struct csv *csv, char *closing) {
    char *start = csv->at, *to = start;
    for (const char *from = start + 1; from < closing; from += 1 + (*from == '"')) {
        csv->next_line += *from == '\n';
        *to++ = *from;
    }
    csv->at = closing + 1;
    return (struct span){start, (size_t)(to - start)};
}

static bool read_cell(struct csv *csv, struct span *cell, struct failure *failure) {
    if (csv->at < csv->end && *csv->at == '"') {
        char *closing = closing_quote(csv);
        if (closing && ends_cell(csv, closing + 1)) {
            *cell = unquote(csv, closing);
            return true;
        }
        /* Many programs write TSV with no quoting at all. */
        if (csv->separator != '\t')
            return FAIL(failure, "line %zu: a quoted field %s; write a quote inside one as \"\"", csv->next_line,
                        closing ? "goes on after its closing quote" : "is never closed");
    }
    const char *start = csv->at;
    while (!ends_cell(csv, csv->at)) csv->at++;
    *cell = (struct span){start, (size_t)(csv->at - start)};
    return true;
}

static bool is_blank(struct span cell) {
    while (cell.length && cell.bytes[cell.length - 1] == ' ') cell.length--;
    return cell.length == 0;
}

static bool read_row(struct csv *csv, struct failure *failure) {
    csv->line = csv->next_line;
    bool blank = true;
    for (size_t index = 0;; index++) {
        csv->cells = memory_extend(csv->cells, index, sizeof *csv->cells);
        if (!read_cell(csv, &csv->cells[index], failure)) return false;
        if (csv->cells[index].length) csv->count = index + 1;
        blank = blank && is_blank(csv->cells[index]);
        if (csv->at == csv->end || is_line_end(*csv->at)) break;
        csv->at++;
        csv->at += csv->spaced && csv->at < csv->end && *csv->at == ' ';
    }
    if (blank) csv->count = 0;
    csv->at += starts_with(csv->at, csv->end, "\r\n") ? 2 : csv->at < csv->end;
    csv->next_line++;
    return true;
}

bool csv_next(struct csv *csv, struct failure *failure) {
    for (csv->count = 0; !csv->count && csv->at < csv->end;)
        if (!read_row(csv, failure)) return false;
    return true;
}

void csv_free(struct csv *csv) { free(csv->cells); }
