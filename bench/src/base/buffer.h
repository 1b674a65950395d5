/* A growing run of bytes. A zeroed buffer is empty and ready; its holder calls buffer_free(). */
#pragma once

#include <stddef.h>
#include <string.h>

#include "base/failure.h"

struct buffer {
    char *bytes;
    size_t length, capacity;
};

/* Bytes that someone else owns. */
struct span {
    const char *bytes;
    size_t length;
};

void buffer_grow(struct buffer *buffer, size_t extra);

/* Returns the end of the content, with room for `extra` bytes behind it. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra) {
    if (buffer->capacity - buffer->length <= extra) buffer_grow(buffer, extra);
    return buffer->bytes + buffer->length;
}

/* These three leave a NUL behind the content. */
void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
void buffer_printf(struct buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The path "-" is standard input. */
bool buffer_read_file(struct buffer *buffer, const char *path, struct failure *failure);

void buffer_free(struct buffer *buffer);

struct span span_of(const char *text);
static inline struct span span_of_buffer(const struct buffer *buffer) {
    return (struct span){buffer->bytes, buffer->length};
}
/* Ignores letter case. */
bool span_is(struct span span, const char *text);

static inline bool text_starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

#define BYTE_ORDER_MARK "\xef\xbb\xbf" /* in UTF-8 */
