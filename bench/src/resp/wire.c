#include "resp/wire.h"

#include "base/memory.h"

void wire_append_command(struct buffer *out, const char *format, va_list arguments) {
    char *command;
    int length = redisvFormatCommand(&command, format, arguments);
    if (length < 0) memory_exhausted();
    buffer_append(out, command, (size_t)length);
    redisFreeCommand(command);
}

struct span wire_text(const redisReply *answer) {
    return answer->type == REDIS_REPLY_STRING ? (struct span){answer->str, answer->len} : span_of("");
}
