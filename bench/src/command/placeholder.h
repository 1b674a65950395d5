/* Finds the placeholders in one argument of a command template. */
#pragma once

#include "options/parse.h"

enum placeholder_kind {
    PLACEHOLDER_TEXT, /* no placeholder: literal text */
    PLACEHOLDER_RAND_INT,
    PLACEHOLDER_RAND_NTH,
    PLACEHOLDER_KEY,
    PLACEHOLDER_PREFIX,
    PLACEHOLDER_DATA,
    PLACEHOLDER_TTL,
    PLACEHOLDER_INT,
    PLACEHOLDER_FLOAT,
    PLACEHOLDER_VECTOR,
    PLACEHOLDER_FIELD,
    PLACEHOLDER_EXPIRY,
    PLACEHOLDER_SHA,
    PLACEHOLDER_CURSOR,
    PLACEHOLDER_TAG,
    PLACEHOLDER_EMPTY, /* expands to nothing, so that any other can be broken up and sent as text */
};

struct placeholder {
    enum placeholder_kind kind;
    struct span text;   /* as it was written */
    unsigned index;     /* from 0, for RAND_NTH and SHA */
    struct range range; /* for INT; for FLOAT in its units; for VECTOR, `low` is the dimensions */
    struct span name;   /* of the column, for FIELD and EXPIRY */
};

/* Takes one placeholder, or the text before the next one, off the front of `rest`, which is not empty. */
bool placeholder_take(struct span *rest, struct placeholder *placeholder, struct failure *failure);
