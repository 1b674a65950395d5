/* Writes strict JSON into a buffer. A key of NULL is for an array's element, or the outermost value. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* `bracket` is one of { [ for json_open() and } ] for json_close(). */
void json_open(struct buffer *out, const char *key, char bracket);
void json_close(struct buffer *out, char bracket);
/* NULL becomes null. Bytes that are not UTF-8 are taken as Latin-1. */
void json_text(struct buffer *out, const char *key, const char *text);
void json_count(struct buffer *out, const char *key, uint64_t count);
/* Infinity and NaN become null. */
void json_real(struct buffer *out, const char *key, double number);
void json_bool(struct buffer *out, const char *key, bool truth);
