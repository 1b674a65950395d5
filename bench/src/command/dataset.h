/* The rows of --dataset, by column. Templates ask for columns while they compile; after that it is read-only. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

struct column {
    struct span name;
    struct span *cells; /* one for each row */
    size_t shortest, longest;
    struct buffer storage; /* of a column that is derived from another */
    struct column *next;   /* of those */
};

/* A zeroed one has no rows. */
struct dataset {
    struct buffer text;
    struct column *columns, *derived;
    size_t column_count, rows;
    bool used;
};

/* Into a zeroed data set. With `most_rows`, it reads only the head of a long file. After a failure too, call
 * dataset_free(). */
bool dataset_read(struct dataset *dataset, FILE *file, size_t most_rows, struct failure *failure);
void dataset_free(struct dataset *dataset);

/* These return NULL after a failure. A name that ends in ":base64" gives the column decoded. */
const struct column *dataset_field(struct dataset *dataset, struct span name, struct failure *failure);
/* For a column of seconds: EX and the number as two arguments in RESP, or nothing where it is 0 or empty. */
const struct column *dataset_expiry(struct dataset *dataset, struct span name, struct failure *failure);
/* The number of words in a command that has `words` of them before that expiry. */
const struct column *dataset_word_counts(struct dataset *dataset, const struct column *expiry, size_t words);
