#include "resp/greeting.h"

#include <hiredis/hiredis.h>
#include <stdarg.h>
#include <string.h>

#include "base/memory.h"

void greeting_add(struct greeting *greeting, const char *name, const char *format, ...) {
    char *command;
    va_list arguments;
    va_start(arguments, format);
    int length = redisvFormatCommand(&command, format, arguments);
    va_end(arguments);
    if (length < 0) memory_exhausted();
    buffer_append(&greeting->bytes, command, (size_t)length);
    redisFreeCommand(command);
    greeting->names[greeting->count++] = name;
}

void greeting_init(struct greeting *greeting, enum greeting_kind kind, const struct options *options,
                   const struct workload *workload) {
    *greeting = (struct greeting){0};
    if (options->user) greeting_add(greeting, "AUTH", "AUTH %s %s", options->user, options->password);
    else if (options->password) greeting_add(greeting, "AUTH", "AUTH %s", options->password);
    if (kind == GREETING_LOGIN) return;
    if (options->resp3) greeting_add(greeting, "HELLO", "HELLO 3");
    if (options->database) greeting_add(greeting, "SELECT", "SELECT %u", (unsigned)options->database);
    if (options->tracking) greeting_add(greeting, "CLIENT TRACKING", "CLIENT TRACKING on");
    if (options->replica_reads) greeting_add(greeting, "READONLY", "READONLY");
    if (kind == GREETING_AGAIN) return;
    for (size_t i = 0; i < options->script_count; i++)
        greeting_add(greeting, "SCRIPT LOAD", "SCRIPT LOAD %b", workload->scripts[i].bytes,
                     workload->scripts[i].length);
    /* A TLS 1.3 client is done before the server is, and a terminator accepts before it has connected onward.
     * Only a round trip keeps the rest of that work out of the first request's latency. */
    if (options->ping) greeting_add(greeting, "PING", "PING");
}

bool greeting_turned_away(const char *error, struct failure *failure) {
    if (strstr(error, "max number of clients"))
        failure_set(failure, "%s; lower -c, or raise the server's maxclients", error);
    else if (strncmp(error, "DENIED", 6) == 0)
        failure_set(failure, "the server is in protected mode; give it a password, or connect from its own machine");
    else return false;
    return true;
}

bool greeting_is_refused(const struct greeting *greeting, unsigned index, const char *error, struct failure *failure) {
    const char *name = greeting->names[index];
    if (greeting_turned_away(error, failure)) return true;
    if (strcmp(name, "PING") == 0) return false; /* an ACL may forbid it; any reply proves the path */
    if (strcmp(name, "AUTH") == 0) {
        /* A server that lacks AUTH quotes its arguments back. */
        int shown = (int)(strstr(error, "unknown command") ? strlen("ERR unknown command") : strlen(error));
        failure_set(failure, "AUTH was refused: %.*s; check -a, --user and REDISCLI_AUTH", shown, error);
    } else {
        failure_set(failure, "%s was refused: %s; %s", name, error,
                    strncmp(error, "NOAUTH", 6) == 0 ? "give the password with -a" : "check the flag that asks for it");
    }
    return true;
}
