/* What a test will send, noted while it is compiled: its distinct commands and its key templates. --check prints
 * this, so that no other program has to understand flags, and --fill sets the keys. A zeroed description is empty. */
#pragma once

#include "base/buffer.h"

/* One argument as it will be sent. */
struct word {
    struct span source; /* as it was written */
    struct buffer text; /* what varies is in <angle brackets>; <, \ and bytes that do not print are \xNN */
    double forms;       /* how many there are, for one tag; infinite if they cannot be listed */
    bool any_tag;       /* its tag does not follow from its own key number */
    bool has_content;   /* a field, a float or a vector */
};

struct key_template {
    struct buffer source, text;
    struct buffer value; /* as a SET of this key has it, if that is more than __data__ could stand in for */
    double count;
    bool any_tag;
    bool read, written;
    bool read_as_string, set_as_string, looked_up; /* the last counts as a hit or a miss */
};

struct description {
    struct buffer commands; /* JSON arrays of words, with commas between them */
    void *seen;             /* a tsearch() tree of those arrays */
    struct key_template *keys;
    size_t key_count;
    bool selects; /* a database, by a command of its own */
};

/* How many of a replayed command's words say what it does. With the rest, the description would be the capture. */
size_t description_replayed_words(size_t first_key, size_t count);
/* `replayed` commands have no key templates. `cut` says that words were left out. */
void description_add(struct description *description, const struct word *words, size_t count, bool replayed, bool cut);
/* For a command that is sent outside the load, and whose keys are not listed. The texts end in a NUL. */
void description_add_command(struct description *description, const struct span *texts, size_t count, bool cut);
/* Adds the fields `sends`, `reads` and `writes` to a JSON object. */
void description_write(const struct description *description, struct buffer *out);
void description_free(struct description *description);
