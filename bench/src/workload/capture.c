#include "workload/capture.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* 1700000000.123456 [0 127.0.0.1:50000] "SET" "key" "value" */
struct line {
    double time;
    int64_t database;
    const char *client, *command;
};

/* Other clients' lines can come between a MULTI and its EXEC. */
struct transaction {
    const char *client;
    int64_t database;
    struct split *commands;
    size_t count;
};

struct reader {
    struct test *test;
    struct template_context context;
    struct transaction *open;
    size_t open_count, open_room;
    double first_time;
};

static bool parse_line(char *text, struct line *line) {
    char *at;
    line->time = strtod(text, &at);
    if (at == text || !(line->time >= 0 && line->time < 1e11) || strncmp(at, " [", 2) != 0) return false;
    char *point = memchr(text, '.', (size_t)(at - text)), *place = at + 2;
    size_t length = strcspn(place, " ");
    line->database = strtoll(place, &at, 10);
    if (strspn(place, "-0123456789") < length) {
        /* Kvrocks has a namespace here, and does not pad its microseconds: 7.250 is 7.000250. */
        at = place + length;
        line->database = 0;
        if (point) line->time = floor(line->time) + (double)strtol(point + 1, NULL, 10) / 1e6;
    }
    char *end = strstr(at, "] \"");
    if (!end || *at != ' ' || line->database < 0 || line->database > INT32_MAX) return false;
    *end = '\0';
    line->client = at + 1;
    line->command = end + 2;
    return true;
}

static bool add_job(struct reader *reader, double time, int64_t database, const struct split *splits, size_t count,
                    struct failure *failure) {
    struct test *test = reader->test;
    if (test->job_count == 0) reader->first_time = time;
    /* The server's wall clock may step back. */
    double earliest = test->job_count ? test->times[test->job_count - 1] : 0;
    test->times = memory_extend(test->times, test->job_count, sizeof *test->times);
    test->times[test->job_count] = fmax(time - reader->first_time, earliest);

    struct command_words *commands = memory_new(count, sizeof *commands);
    for (size_t i = 0; i < count; i++) commands[i] = (struct command_words){splits[i].words, splits[i].count};
    struct job *job = test_add_job(test);
    bool fine = template_compile(job, &reader->context, commands, count, failure);
    if (!reader->context.options->database) job->database = database;
    free(commands);
    return fine;
}

static void close_transaction(struct reader *reader, struct transaction *transaction) {
    for (size_t i = 0; i < transaction->count; i++) split_free(&transaction->commands[i]);
    free(transaction->commands);
    *transaction = reader->open[--reader->open_count];
}

static void abandon_transaction(struct reader *reader, struct transaction *transaction) {
    reader->test->skipped_lines += transaction->count;
    close_transaction(reader, transaction);
}

static struct transaction *find_transaction(struct reader *reader, const struct line *line, bool opens) {
    for (size_t i = 0; i < reader->open_count; i++)
        if (strcmp(reader->open[i].client, line->client) == 0) return &reader->open[i];
    if (!opens) return NULL;
    if (reader->open_count == reader->open_room)
        reader->open = memory_extend(reader->open, reader->open_room++, sizeof *reader->open);
    reader->open[reader->open_count] = (struct transaction){.client = line->client, .database = line->database};
    return &reader->open[reader->open_count++];
}

/* Takes over `split`. */
static bool take_command(struct reader *reader, const struct line *line, struct split split, struct failure *failure) {
    struct span name = split.words[0];
    bool ends = span_is(name, "exec") || span_is(name, "discard"), fine = true;
    struct transaction *transaction = find_transaction(reader, line, span_is(name, "multi"));
    bool out_of_place = transaction ? transaction->count && span_is(name, "multi") : ends;
    if (out_of_place || command_is_about_connection(name)) {
        reader->test->skipped_lines++;
        if (transaction && (span_is(name, "reset") || span_is(name, "quit"))) abandon_transaction(reader, transaction);
    } else if (!transaction) {
        fine = add_job(reader, line->time, line->database, &split, 1, failure);
    } else if (!ends && line->database != transaction->database && !reader->context.options->database) {
        fine = FAIL(failure, "a transaction changes its database; send the whole capture to one with --dbnum");
    } else if (transaction->count == LIMIT_JOB_COMMANDS) {
        fine = FAIL(failure, "a transaction holds at most %d commands", LIMIT_JOB_COMMANDS);
    } else {
        transaction->commands = memory_extend(transaction->commands, transaction->count, sizeof split);
        transaction->commands[transaction->count++] = split;
        if (!ends) return true;
        fine = add_job(reader, line->time, transaction->database, transaction->commands, transaction->count, failure);
        close_transaction(reader, transaction);
        return fine;
    }
    split_free(&split);
    return fine;
}

static bool read_line(struct reader *reader, char *text, bool complete, struct failure *failure) {
    struct line line;
    struct split split;
    struct failure cause = {"expected MONITOR output: TIME [DB CLIENT] \"COMMAND\" ..."};
    bool parsed = parse_line(text, &line);
    if (parsed && strcmp(line.client, "lua") == 0) return true;
    if (parsed && split_line(&split, line.command, &cause)) return take_command(reader, &line, split, failure);
    /* Stopping redis-cli can cut its last line short. */
    if (!complete && reader->test->job_count > 0) {
        reader->test->skipped_lines++;
        return true;
    }
    return FAIL(failure, "%s", cause.text);
}

/* What redis-cli prints around the commands, and a shell's echo of Ctrl-C. */
static bool is_chatter(const char *text) {
    return !*text || strcmp(text, "OK") == 0 || strcmp(text, "^C") == 0 || strncmp(text, "Warning: ", 9) == 0 ||
           strncmp(text, "Error: ", 7) == 0;
}

static bool read_lines(struct reader *reader, char *text, struct failure *failure) {
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0) text += 3;
    for (size_t number = 1; *text; number++) {
        size_t length = strcspn(text, "\r\n");
        bool complete = text[length] != '\0';
        char *next = text + length + complete + (text[length] == '\r' && text[length + 1] == '\n');
        while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t')) length--;
        text[length] = '\0';
        text += strspn(text, " \t+");
        if (!is_chatter(text) && !read_line(reader, text, complete, failure))
            return FAIL_IN(failure, "line %zu", number);
        text = next;
    }
    return true;
}

bool capture_compile(struct test *test, struct template_context context, struct buffer *text, struct failure *failure) {
    if (memchr(text->bytes, '\0', text->length))
        return FAIL(failure, "not plain text; if it is UTF-16 or compressed, save it as UTF-8");
    context.literal = test->replays = true;
    struct reader reader = {.test = test, .context = context};
    bool fine = read_lines(&reader, text->bytes, failure);
    while (reader.open_count) abandon_transaction(&reader, &reader.open[0]);
    free(reader.open);
    if (!fine) return false;
    if (test->job_count == 0) return FAIL(failure, "no command to replay; record some with `redis-cli monitor`");
    double count = (double)test->job_count, span = test->times[test->job_count - 1];
    test->period = fmax(count > 1 ? span * count / (count - 1) : 1, 1e-6);
    return true;
}
