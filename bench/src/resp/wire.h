/* What hiredis does for the commands and answers that are not measured. */
#pragma once

#include <hiredis/hiredis.h>
#include <stdarg.h>

#include "base/buffer.h"

/* Appends a command, which is formatted as by redisFormatCommand(). */
void wire_append_command(struct buffer *out, const char *format, va_list arguments);
/* Empty for an answer that is no string. It ends in a NUL. */
struct span wire_text(const redisReply *answer);
