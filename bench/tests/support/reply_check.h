/* Reads a stream into the same list of facts in two ways, ours and hiredis's, so that they can be compared. */
#pragma once

#include "base/buffer.h"
#include "base/random.h"
#include "resp/reply.h"

struct reading {
    struct read_reply {
        size_t end; /* offset in the stream */
        struct reply reply;
    } *replies;
    size_t count;
    const char *problem; /* NULL unless the stream was refused after those replies */
};

/* Stops at the first attribute, which hiredis takes for a reply or an element. */
struct reading reading_by_hiredis(struct span stream);
/* In pieces of 1 to `longest` bytes, or whole if `random` is NULL. Wherever reply_skip_common() answers, it must
 * agree with reply_scan(). */
struct reading reading_by_scanner(struct span stream, struct random *random, size_t longest);
void reading_free(struct reading *reading);

bool replies_equal(const struct reply *a, const struct reply *b);
/* Compares the replies that both have, and their ends. */
bool readings_agree(const struct reading *a, const struct reading *b);
