#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/limit.h"
#include "base/memory.h"

void buffer_grow(struct buffer *buffer, size_t extra) {
    size_t needed = buffer->length + extra + 1;
    buffer->capacity = needed > 2 * buffer->capacity ? needed : 2 * buffer->capacity;
    buffer->bytes = memory_resize(buffer->bytes, buffer->capacity);
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t length) {
    char *end = buffer_reserve(buffer, length);
    if (length) memcpy(end, bytes, length);
    end[length] = '\0';
    buffer->length += length;
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    vsnprintf(buffer_reserve(buffer, length), length + 1, format, arguments);
    va_end(arguments);
    buffer->length += length;
}

bool buffer_read_file(struct buffer *buffer, const char *path, struct failure *failure) {
    bool is_stdin = strcmp(path, "-") == 0;
    FILE *file = is_stdin ? stdin : fopen(path, "rbe");
    if (!file) return FAIL(failure, "cannot read %s: %s", path, strerror(errno));
    char block[65536];
    size_t got;
    do {
        got = fread(block, 1, sizeof block, file);
        buffer_append(buffer, block, got);
    } while (got == sizeof block && buffer->length <= LIMIT_FILE_BYTES);
    bool broken = ferror(file);
    if (broken) failure_set(failure, "cannot read %s: %s", path, strerror(errno));
    if (!is_stdin) fclose(file);
    if (buffer->length > LIMIT_FILE_BYTES) return FAIL(failure, "%s is over 1 GiB; use a part of it", path);
    return !broken;
}

void buffer_free(struct buffer *buffer) {
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

struct span span_of(const char *text) { return (struct span){text, strlen(text)}; }

bool span_is(struct span span, const char *text) {
    return span.length == strlen(text) && strncasecmp(span.bytes, text, span.length) == 0;
}
