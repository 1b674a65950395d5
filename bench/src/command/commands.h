/* What the generator knows about commands by name. It asks the server nothing, since an ACL may forbid that. */
#pragma once

#include "base/buffer.h"

/* How a reply tells a hit from a miss. */
enum lookup {
    LOOKUP_NONE,
    LOOKUP_ONE,  /* null or empty is a miss */
    LOOKUP_EACH, /* each null element is a miss */
};

/* Where a command has its keys. */
enum key_layout {
    LAYOUT_NONE,
    LAYOUT_FIRST,
    LAYOUT_SECOND,
    LAYOUT_TWO,
    LAYOUT_ALL,
    LAYOUT_FROM_SECOND,
    LAYOUT_ALL_BUT_LAST,
    LAYOUT_PAIRS,
    LAYOUT_COUNTED_FIRST, /* the first argument says how many follow */
    LAYOUT_COUNTED_SECOND,
    LAYOUT_STREAMS,
};

/* Indexes among the words. `first` and `end` are 0 where there is no key. */
struct key_range {
    size_t first, end, stride;
};

/* Whether a read waits for data to come. */
enum blocks { BLOCKS_NEVER, BLOCKS_ALWAYS, BLOCKS_BY_OPTION };

struct blocking {
    enum blocks kind;
    size_t timeout; /* its index among the words */
};

enum key_layout command_key_layout(struct span name);
struct key_range command_keys(enum key_layout layout, const struct span *words, size_t count);
bool command_may_block(struct span name);
struct blocking command_blocking(const struct span *words, size_t count);
enum lookup command_lookup(struct span name);
bool command_reads_only(struct span name);
bool command_reads_string(struct span name);
bool command_sets_string(struct span name);
/* False for commands such as SUBSCRIBE, after which replies no longer match requests. */
bool command_has_one_reply(struct span name);
/* True for commands that change the connection they come on, or the server's life. */
bool command_is_about_connection(struct span name);
/* The index of the first key among the words, or 0. A wrong guess costs a redirect, no more. */
size_t command_first_key(const struct span *words, size_t count);
/* The distance from one of its keys to the next, or 0 where only the first is known. */
size_t command_key_stride(struct span name);
/* How many of the first words may be shown. The others may hold a password. */
size_t command_public_words(const struct span *words, size_t count);

enum { SHA_SIZE = 41 };
/* The name that EVALSHA knows a script by. */
void command_script_sha(struct span script, char sha[SHA_SIZE]);
