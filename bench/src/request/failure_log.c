#include "request/failure_log.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

bool failure_log_open(FILE **log, const struct options *options, struct failure *failure) {
    if (!options->failures || options->check) return true;
    if (!(*log = fopen(options->failures, "ae")))
        return FAIL(failure, "cannot write %.200s: %s; name another file for the failed requests", options->failures,
                    strerror(errno));
    if (ftell(*log) <= 0) fputs("timestamp,command,key,status,retries\n", *log);
    return true;
}

static void add_field(struct buffer *row, struct span text) {
    buffer_append(row, "\"", 1);
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.bytes[i];
        if (byte == '"') buffer_append(row, "\"\"", 2);
        else if (isprint(byte)) buffer_append(row, &byte, 1);
        else buffer_printf(row, "\\x%02x", byte);
    }
    buffer_append(row, "\",", 2);
}

static void add_time(struct buffer *row) {
    uint64_t now = clock_read(CLOCK_REALTIME);
    time_t seconds = (time_t)(now / SECOND);
    struct tm parts;
    char text[32];
    strftime(text, sizeof text, "%FT%T", gmtime_r(&seconds, &parts));
    buffer_printf(row, "%s.%06uZ,", text, (unsigned)(now % SECOND / 1000));
}

void failure_log_add(FILE *log, const struct sender *sender, const struct request *request, const char *error) {
    if (!log) return;
    const struct active_job *active = request->active;
    const struct pattern *route = request->step->route;
    struct buffer row = {0}, key = {0};
    char *start = buffer_reserve(&key, route ? route->max_size : 1);
    char *end = route ? pattern_write(route, sender->source.values, active->numbers, start) : start;
    add_time(&row);
    add_field(&row, span_of(sender->test->commands.names[request->step->command]));
    add_field(&row, (struct span){start, (size_t)(end - start)});
    add_field(&row, span_of(error ? error : "no reply"));
    buffer_printf(&row, "%" PRIu64 "\n", active->retried ? active->retries : 0);
    fputs(row.bytes, log); /* one call, so that the threads' rows do not mingle */
    buffer_free(&row);
    buffer_free(&key);
}

bool failure_log_close(FILE *log, struct failure *failure) {
    if (!log) return true;
    bool whole = !ferror(log);
    if (fclose(log) == 0 && whole) return true;
    return FAIL(failure, "the file of failed requests is incomplete; check the space on its disk");
}
