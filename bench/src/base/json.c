#include "base/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The length of the valid multi-byte character at `at`, or 0. */
static size_t utf8_length(const unsigned char *at) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = *at >= 0xf8 ? 0 : *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : *at >= 0xc0 ? 2 : 0;
    uint32_t point = *at & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80) return 0;
        point = point << 6 | (at[i] & 0x3fU);
    }
    return point >= smallest[length] && point <= 0x10ffff && (point < 0xd800 || point > 0xdfff) ? length : 0;
}

static void write_string(struct buffer *out, const char *text) {
    buffer_append(out, "\"", 1);
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        size_t length = 0;
        while (at[length] >= ' ' && at[length] < 0x7f && at[length] != '"' && at[length] != '\\') length++;
        if (!length) length = utf8_length(at);
        if (length) buffer_append(out, at, length);
        else if (*at == '"' || *at == '\\') buffer_printf(out, "\\%c", *at);
        else buffer_printf(out, "\\u%04x", *at);
        at += length ? length : 1;
    }
    buffer_append(out, "\"", 1);
}

static void begin_value(struct buffer *out, const char *key) {
    if (out->length && !strchr("{[", out->bytes[out->length - 1])) buffer_append(out, ",", 1);
    if (!key) return;
    write_string(out, key);
    buffer_append(out, ":", 1);
}

void json_open(struct buffer *out, const char *key, char bracket) {
    begin_value(out, key);
    buffer_append(out, &bracket, 1);
}

void json_close(struct buffer *out, char bracket) { buffer_append(out, &bracket, 1); }

void json_text(struct buffer *out, const char *key, const char *text) {
    begin_value(out, key);
    if (text) write_string(out, text);
    else buffer_printf(out, "null");
}

void json_count(struct buffer *out, const char *key, uint64_t count) {
    begin_value(out, key);
    buffer_printf(out, "%" PRIu64, count);
}

void json_real(struct buffer *out, const char *key, double number) {
    begin_value(out, key);
    if (isfinite(number)) buffer_printf(out, "%.15g", number);
    else buffer_printf(out, "null");
}

void json_bool(struct buffer *out, const char *key, bool truth) {
    begin_value(out, key);
    buffer_printf(out, "%s", truth ? "true" : "false");
}
