/* Reads CSV and TSV (RFC 4180) as programs and spreadsheets write them, a row at a time.
 *
 * The first row that is not empty is the header, and shows the separator: a tab, a comma or a semicolon. If a space
 * follows each of the header's separators, that space belongs to the separator. Cells are bytes, of any value. */
#pragma once

#include "base/buffer.h"

struct csv {
    char *at, *end;
    int separator; /* negative if the header has one cell */
    bool spaced;
    size_t line, next_line; /* where the row began, and where the next will, from 1 */
    struct span *cells;     /* of the row; they point into the text */
    size_t count;           /* without the empty cells at its end; 0 once the text is over */
};

/* Cells are unquoted in place, so `text` changes, and must outlive them. Call csv_free() whatever happens. */
bool csv_open(struct csv *csv, struct buffer *text, struct failure *failure);
/* Moves to the next row that is not empty. */
bool csv_next(struct csv *csv, struct failure *failure);
void csv_free(struct csv *csv);
