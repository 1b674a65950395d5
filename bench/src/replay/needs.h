/* What a capture takes for granted of its server: scripts, consumer groups, stream IDs and data. --check says so
 * beforehand, since a replay without them measures errors and misses. Starts zeroed. */
#pragma once

#include "base/numbering.h"
#include "command/commands.h"
#include "options/options.h"
#include "replay/monitor.h"

enum { SAMPLED_KEYS = 50 };

struct need {
    uint64_t hash, uses;
    int64_t database;
    struct buffer name, key; /* the second is a group's stream */
};

struct need_list {
    struct numbering numbers;
    struct need *items;
};

struct needs {
    struct numbering provided; /* the keys, scripts and groups that the capture or the flags make */
    struct need_list scripts, functions, groups, named_ids;
    struct need sample[SAMPLED_KEYS]; /* of the lookups of keys that were there before */
    uint64_t lookups, old_lookups, sampled, unrepeatable;
    bool loads_functions;
};

/* How a command bears on them, by its name. */
struct need_traits {
    bool looks_up, creates, is_special;
};

struct need_traits needs_traits(struct span name);
void needs_provide_script(struct needs *needs, struct span text);
void needs_note(struct needs *needs, const struct monitor_line *line, struct need_traits traits, struct key_range keys);
/* Adds the fields `needs` and `warnings` to a JSON object, and prints the warnings. */
void needs_write(const struct needs *needs, bool repeats, struct buffer *out, FILE *warnings);
void needs_free(struct needs *needs);
