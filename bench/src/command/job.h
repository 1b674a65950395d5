/* A job is a compiled command template: one command, or a sequence of them.
 *
 * Running it has two stages. job_draw() gives each variable a number; pattern_write() turns a step and those
 * numbers into bytes. The numbers stay with the job while it is in flight, so a redirect or a cache-aside SET
 * can write the same key again. template.c builds jobs; once built they are read-only. */
#pragma once

#include "command/commands.h"
#include "command/keys.h"
#include "command/share.h"
#include "command/stamp.h"
#include "command/values.h"

enum { PADDED_DIGITS = 12, DECIMAL_DIGITS = 20, TAG_LETTERS = 3 };
#define NO_VARIABLE UINT32_MAX
/* The first variables of a job that numbers its writes. */
enum { NUMBER_OF_WRITER, NUMBER_OF_WRITE };

enum variable_kind {
    VARIABLE_KEY,
    VARIABLE_NAMED_KEY, /* __rand_1st__ and its kin */
    VARIABLE_RANGE,
    VARIABLE_SIZE,
    VARIABLE_NOISE, /* always right behind its value's size */
    VARIABLE_CURSOR,
    VARIABLE_TAG,
    VARIABLE_VECTOR, /* the seed of its components */
    VARIABLE_ROW,    /* its range is the data set's */
    VARIABLE_WRITER,
    VARIABLE_SERIAL,
    VARIABLE_STAMP, /* two in a row */
    VARIABLE_KINDS
};

struct variable {
    enum variable_kind kind;
    uint32_t ordinal; /* among its kind */
    struct range range;
};

enum hole {
    HOLE_NONE,
    HOLE_PADDED,
    HOLE_DECIMAL,
    HOLE_TAG,
    HOLE_STAMP,
    HOLE_DATA,
    HOLE_LENGTH, /* of an argument whose length varies */
    /* The rest are the rarer kinds of content, and are written out of line. */
    HOLE_FIELD,
    HOLE_FLOAT,
    HOLE_VECTOR,
    HOLE_CONTENT_LENGTH, /* a HOLE_LENGTH with one of these among its parts */
};

/* Literal text, then a hole. A HOLE_LENGTH adds up `constant` and the `parts` holes that follow it. */
struct piece {
    uint32_t text_length;
    enum hole hole;
    uint32_t variable, parts;
    union {
        uint64_t constant;        /* of a vector, its bytes */
        const struct span *cells; /* of a field, by row */
    };
};

struct pattern {
    struct buffer text; /* every piece's literal, end to end */
    size_t text_in_pieces;
    struct piece *pieces;
    uint32_t piece_count;
    bool varies; /* in length or content, other than by digits and tags of a fixed width */
    size_t max_size;
};

struct step {
    struct pattern request;
    struct pattern key;             /* in a cluster: the argument that decides the node. Of WAIT: the replicas */
    const struct pattern *route;    /* its own key, a neighbour's, or NULL for no key */
    uint32_t command;               /* index into the test's command names */
    uint32_t unit_first, unit_last; /* the MULTI ... EXEC around it, or just itself */
    enum lookup lookup;
    enum blocks blocks;
    uint64_t queued_lookups; /* for EXEC: a bit for each of its first 64 commands that is a LOOKUP_ONE */
    bool is_exec, is_wait, reads_only, returns_cursor;
    bool reply_matters; /* for a cursor, a WAIT or an acknowledgement */
    bool plain;         /* its reply needs no more than counting */
};

struct job {
    struct step *steps;
    uint32_t step_count; /* without the SET that follows a miss, which is steps[step_count] */
    bool refills_on_miss;
    bool stepwise; /* each step waits for the reply to the one before it */
    struct variable *variables;
    uint32_t variable_count, key_count, first_key, tag;
    uint32_t stamp; /* the first variable of a timed message's stamp, or 0. Variable 0 is then its channel */
    enum key_pattern pattern;
    int64_t database;        /* that a replayed command ran in; otherwise -1 */
    uint64_t highest_select; /* the highest database that a sequence turns to by itself */
    bool uses_cursor, names_one_key, numbers_writes;
    struct range payload; /* bytes of its largest value, field or vector that is no key */
    bool has_rows, row_follows_key;
    uint32_t key_variables;     /* how many it had by the end of its last command's first argument */
    bool enumerates, every_tag; /* for --fill: its passes count through all keys, and through the tags too */
};

/* Where a client has got to in one job. */
struct job_position {
    uint64_t passes, cursor, calls; /* the last, since the cursor was 0 */
};

/* What one thread draws from. */
struct source {
    const struct keys *keys;
    const struct values *values;
    struct random random;
    struct share share;
    const uint32_t *tags;
    size_t tag_count;
    struct stamping stamping;
    uint64_t writer; /* sets its numbered writes apart from those of any other thread, test or run */
};

/* `thread_passes` is how often the thread has run this job; `client` is the client's number in the run. */
void job_draw(const struct job *job, struct source *source, uint64_t thread_passes, uint64_t client,
              const struct job_position *position, uint64_t *numbers);

/* After job_draw(), for a job with a stamp. */
void job_stamp(const struct job *job, struct stamp stamp, uint64_t *numbers);

/* `out` needs room for max_size. Returns the end of what it wrote. */
char *pattern_write(const struct pattern *pattern, const struct values *values, const uint64_t *numbers, char *out);
/* For a pattern that does not vary, where `out` already holds a copy: rewrites only the holes. */
void pattern_patch(const struct pattern *pattern, const uint64_t *numbers, char *out);

/* Draws and patches `copies` jobs in a row, for a job of one such pattern that needs no tag and no position.
 * `numbers` is scratch. */
void job_patch_copies(const struct job *job, struct source *source, uint64_t *thread_passes, size_t copies,
                      uint64_t *numbers, char *out);

/* Sets `key` to that of a job's numbered write. */
void job_name_write(const struct job *job, const struct source *source, uint64_t serial, struct buffer *key);

void job_free(struct job *job);
