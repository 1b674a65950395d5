/* A capture as it is held for replay, in less memory than its text. Read-only once built.
 *
 * An entry is a command, or a transaction. Its words are packed end to end, and framed only as they are sent. What its
 * replies mean is said by a job of the test, which all entries with the same commands and database share. */
#pragma once

#include "base/numbering.h"
#include "command/commands.h"

struct recorded {
    uint64_t words; /* where they start */
    uint32_t job;
    uint32_t next; /* of the same connection; after its last, the first again */
};

struct recording {
    struct buffer words;
    struct recorded *entries;
    double *times, period; /* each entry's seconds from the start, and those of a whole pass */
    size_t count;
    uint32_t *firsts; /* of each connection */
    size_t connections, captured_clients;
    uint64_t skipped_lines;
    size_t largest_entry; /* in bytes, as it is sent */

    uint64_t spread;         /* the numbers in keys move within this, all as far as each other in one variant */
    struct numbering queues; /* the keys of streams and of blocking reads, which stay */
};

/* One sending of an entry. */
struct playback {
    const struct recording *recording;
    uint64_t at;      /* in the words: the next command */
    uint64_t variant; /* of its keys; 0 is as captured */
    bool hurried;     /* a blocking read is to wait as little as it can */
};

/* Packs a command behind `out`, and returns the most bytes that it can take when sent. */
size_t recording_pack(struct buffer *out, const struct span *words, size_t count, struct key_range keys,
                      struct blocking blocking);
/* `client` is numbered in the order of first appearance. */
void recording_add(struct recording *recording, double time, uint32_t client, struct recorded entry);
/* Gives the clients their connections. `spread` may be 0. */
void recording_finish(struct recording *recording, uint64_t spread);
void recording_free(struct recording *recording);

/* Whether the key has a number that would move within `spread`. */
bool recording_can_move(struct span key, uint64_t spread);

/* Appends the next command to `out`, and notes its keys, under `database`, in `touched`. */
void playback_write(struct playback *playback, struct buffer *out, struct cardinality *touched, uint64_t database);
/* Appends to `out` the first key of the next `commands`, and returns whether they have one. */
bool playback_first_key(struct playback playback, size_t commands, struct buffer *out);
