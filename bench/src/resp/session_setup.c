#include "resp/session_setup.h"

#include <stdarg.h>
#include <string.h>

#include "resp/wire.h"

#define TRIAL_SELECT "the workload's SELECT"

void session_setup_add(struct session_setup *setup, const char *name, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    wire_append_command(&setup->bytes, format, arguments);
    va_end(arguments);
    setup->names[setup->count++] = name;
}

/* Of those that a job turns to. Its commands follow the SELECT at once, and would run in the wrong database if that
 * were refused, so each connection tries it beforehand. */
static uint64_t highest_database(const struct workload *workload) {
    uint64_t highest = 0;
    for (size_t i = 0; i < workload->test_count; i++)
        for (size_t j = 0; j < workload->tests[i].job_count; j++) {
            const struct job *job = &workload->tests[i].jobs[j];
            uint64_t database = job->database >= 0 ? (uint64_t)job->database : job->highest_select;
            if (database > highest) highest = database;
        }
    return highest;
}

void session_setup_init(struct session_setup *setup, enum session_setup_kind kind, const struct options *options,
                        const struct workload *workload) {
    *setup = (struct session_setup){0};
    if (options->user) session_setup_add(setup, "AUTH", "AUTH %s %s", options->user, options->password);
    else if (options->password) session_setup_add(setup, "AUTH", "AUTH %s", options->password);
    if (kind == SETUP_LOGIN) return;
    if (options->resp3) session_setup_add(setup, "HELLO", "HELLO 3");
    uint64_t tried = kind == SETUP_FIRST ? highest_database(workload) : 0;
    if (tried) session_setup_add(setup, TRIAL_SELECT, "SELECT %llu", (unsigned long long)tried);
    if (options->database || tried) session_setup_add(setup, "SELECT", "SELECT %u", (unsigned)options->database);
    if (options->tracking) session_setup_add(setup, "CLIENT TRACKING", "CLIENT TRACKING on");
    if (options->no_touch) session_setup_add(setup, "CLIENT NO-TOUCH", "CLIENT NO-TOUCH on");
    if (options->replica_reads) session_setup_add(setup, "READONLY", "READONLY");
    if (kind == SETUP_AGAIN) return;
    for (size_t i = 0; i < options->script_count; i++)
        session_setup_add(setup, "SCRIPT LOAD", "SCRIPT LOAD %b", workload->scripts[i].bytes,
                          workload->scripts[i].length);
    if (workload->library.length)
        session_setup_add(setup, "FUNCTION LOAD", "FUNCTION LOAD REPLACE %s", workload->library.bytes);
    /* A TLS 1.3 client is done before the server is, and a terminator accepts before it has connected onward.
     * Only a round trip keeps the rest of that work out of the first request's latency. */
    if (options->ping) session_setup_add(setup, "PING", "PING");
}

bool session_setup_is_rejection(const char *error, struct failure *failure) {
    if (strstr(error, "max number of clients"))
        failure_set(failure, "%s; lower -c, or raise the server's maxclients", error);
    else if (text_starts_with(error, "DENIED"))
        failure_set(failure, "the server is in protected mode; give it a password, or connect from its own machine");
    else return false;
    return true;
}

bool session_setup_is_refused(const struct session_setup *setup, unsigned index, const char *error,
                              struct failure *failure) {
    const char *name = setup->names[index];
    if (session_setup_is_rejection(error, failure)) return true;
    if (strcmp(name, "PING") == 0) return false; /* an ACL may forbid it; any reply proves the path */
    if (strstr(error, "SELECT is not allowed in cluster mode")) {
        failure_set(failure, "this cluster has only database 0; use that, or Valkey 9 with cluster-databases");
    } else if (strcmp(name, "AUTH") == 0 || strcmp(name, SENTINEL_AUTH) == 0) {
        /* A server that lacks AUTH quotes its arguments back. */
        int shown = (int)(strstr(error, "unknown command") ? strlen("ERR unknown command") : strlen(error));
        failure_set(failure, "AUTH was refused: %.*s; check %s", shown, error,
                    strcmp(name, "AUTH") == 0 ? "-a, --user and REDISCLI_AUTH"
                                              : "--sentinel-password and --sentinel-user");
    } else if (strcmp(name, SENTINEL_QUERY) == 0) {
        failure_set(failure, "SENTINEL was refused: %s; %s", error,
                    text_starts_with(error, "NOAUTH") ? "give its password with --sentinel-password"
                                                      : "check that --sentinel names a Sentinel, not a server");
    } else if (strcmp(name, TRIAL_SELECT) == 0 && !text_starts_with(error, "NOAUTH")) {
        failure_set(failure, "SELECT was refused: %s; name another database, or send a capture to one with --dbnum",
                    error);
    } else {
        failure_set(failure, "%s was refused: %s; %s", name, error,
                    text_starts_with(error, "NOAUTH") ? "give the password with -a"
                                                      : "check the flag that asks for it");
    }
    return true;
}
