#include "command/dataset.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/csv.h"
#include "base/limit.h"
#include "base/memory.h"
#include "options/parse.h"

enum { FIRST_READ = 1 << 12, SHORTEST_HEAD = 1 << 22 };
enum { MOST_COLUMNS = 4096, MOST_CELLS = 1 << 28, NAMES_SHOWN = 20, NAME_SHOWN = 24 };

static struct span trimmed(struct span text) {
    while (text.length && text.bytes[0] == ' ') text.bytes++, text.length--;
    while (text.length && text.bytes[text.length - 1] == ' ') text.length--;
    return text;
}

static void add_cell(struct column *column, size_t row, struct span cell) {
    column->cells = memory_extend(column->cells, row, sizeof *column->cells);
    column->cells[row] = cell;
    if (row == 0 || cell.length < column->shortest) column->shortest = cell.length;
    if (cell.length > column->longest) column->longest = cell.length;
}

static bool read_header(struct dataset *dataset, struct csv *csv, struct failure *failure) {
    if (!csv_open(csv, &dataset->text, failure) || !csv_next(csv, failure)) return false;
    if (!csv->count) return FAIL(failure, "it is empty; it needs a line of names, and then the rows");
    if (csv->count > MOST_COLUMNS) return FAIL(failure, "it has over %d columns; drop those not used", MOST_COLUMNS);
    dataset->columns = memory_new(csv->count, sizeof *dataset->columns);
    dataset->column_count = csv->count;
    for (size_t i = 0; i < csv->count; i++) dataset->columns[i].name = trimmed(csv->cells[i]);
    return true;
}

static bool read_rows(struct dataset *dataset, struct csv *csv, size_t most_rows, struct failure *failure) {
    for (; !most_rows || dataset->rows < most_rows; dataset->rows++) {
        if (!csv_next(csv, failure)) return false;
        if (!csv->count) break;
        if (csv->count > dataset->column_count)
            return FAIL(failure,
                        "line %zu has %zu fields, and the header names %zu; quote a field that holds the separator, "
                        "and put nothing above the header",
                        csv->line, csv->count, dataset->column_count);
        if (dataset->rows * dataset->column_count > MOST_CELLS)
            return FAIL(failure, "it has over %d fields; read a part of it with --maxdocs", MOST_CELLS);
        for (size_t i = 0; i < dataset->column_count; i++)
            add_cell(&dataset->columns[i], dataset->rows, i < csv->count ? csv->cells[i] : span_of(""));
    }
    return dataset->rows || FAIL(failure, "it has no rows; its first line is taken for the names of the columns");
}

/* Whether the rows came from the first half of the text, so that the place where that was cut off cannot matter. */
static bool head_suffices(struct dataset *dataset, struct buffer head, size_t most_rows) {
    struct failure perhaps_of_the_cut;
    struct csv csv;
    buffer_append(&dataset->text, head.bytes, head.length);
    bool enough = read_header(dataset, &csv, &perhaps_of_the_cut) &&
                  read_rows(dataset, &csv, most_rows, &perhaps_of_the_cut) &&
                  (size_t)(csv.end - csv.at) > dataset->text.length / 2;
    csv_free(&csv);
    if (!enough) dataset_free(dataset);
    return enough;
}

bool dataset_read(struct dataset *dataset, FILE *file, size_t most_rows, struct failure *failure) {
    struct buffer text = {0};
    for (size_t size = FIRST_READ;; size *= 2) {
        size_t wanted = (size < LIMIT_FILE_BYTES ? size : LIMIT_FILE_BYTES + 1) - text.length;
        size_t got = fread(buffer_reserve(&text, wanted), 1, wanted, file);
        text.length += got;
        if (got < wanted) break;
        bool enough = most_rows && size >= SHORTEST_HEAD && head_suffices(dataset, text, most_rows);
        if (!enough && text.length <= LIMIT_FILE_BYTES) continue;
        buffer_free(&text);
        return enough || FAIL(failure, "it is over 1 GiB; have --maxdocs name rows within its first 512 MiB");
    }
    dataset->text = text;
    if (ferror(file)) return FAIL(failure, "%s; check the path", strerror(errno));
    struct csv csv;
    bool fine = read_header(dataset, &csv, failure) && read_rows(dataset, &csv, most_rows, failure);
    csv_free(&csv);
    return fine;
}

void dataset_free(struct dataset *dataset) {
    for (size_t i = 0; i < dataset->column_count; i++) free(dataset->columns[i].cells);
    for (struct column *column; (column = dataset->derived); free(column)) {
        dataset->derived = column->next;
        free(column->cells);
        buffer_free(&column->storage);
    }
    free(dataset->columns);
    buffer_free(&dataset->text);
    *dataset = (struct dataset){0};
}

static size_t count_named(const struct dataset *dataset, struct span name, bool any_case, const struct column **last) {
    size_t count = 0;
    for (size_t i = 0; i < dataset->column_count; i++) {
        const struct column *column = &dataset->columns[i];
        if (column->name.length != name.length) continue;
        if ((any_case ? strncasecmp : strncmp)(column->name.bytes, name.bytes, name.length) != 0) continue;
        *last = column;
        count++;
    }
    return count;
}

static void list_names(const struct dataset *dataset, struct buffer *out) {
    for (size_t i = 0; i < dataset->column_count && i < NAMES_SHOWN; i++) {
        struct span name = dataset->columns[i].name;
        buffer_printf(out, "%s'%.*s'", i ? ", " : "", (int)(name.length < NAME_SHOWN ? name.length : NAME_SHOWN),
                      name.bytes);
    }
    if (dataset->column_count > NAMES_SHOWN) buffer_printf(out, " and more");
}

static const struct column *find_column(struct dataset *dataset, struct span name, struct failure *failure) {
    const struct column *column = NULL;
    size_t count = count_named(dataset, name, false, &column);
    if (!count) count = count_named(dataset, name, true, &column);
    dataset->used = true;
    if (count == 1) return column;
    struct buffer names = {0};
    list_names(dataset, &names);
    if (!dataset->rows) failure_set(failure, "it needs a file to come from: add --dataset FILE");
    else if (count) failure_set(failure, "the data set has %zu columns of that name; rename all but one", count);
    else
        failure_set(failure,
                    "the data set has no such column; put nothing above the header, and check the name: its first line "
                    "names %s",
                    names.bytes);
    buffer_free(&names);
    return NULL;
}

/* `convert` appends the new form of a cell, or returns false. Then `wanted` says what the cell should have been. */
static const struct column *derive(struct dataset *dataset, const struct column *from,
                                   bool (*convert)(struct span cell, size_t number, struct buffer *out), size_t number,
                                   const char *wanted, struct failure *failure) {
    struct column *column = memory_new(1, sizeof *column);
    column->next = dataset->derived;
    dataset->derived = column;
    buffer_append(&column->storage, "", 0);
    for (size_t row = 0; row < dataset->rows; row++) {
        size_t before = column->storage.length;
        struct span cell = from->cells[row];
        if (!convert(cell, number, &column->storage)) {
            failure_set(failure, "row %zu has '%.*s'; expected %s", row + 1,
                        (int)(cell.length < NAME_SHOWN ? cell.length : NAME_SHOWN), cell.bytes, wanted);
            return NULL;
        }
        add_cell(column, row, (struct span){NULL, column->storage.length - before});
    }
    /* Only now has the storage stopped moving. */
    const char *at = column->storage.bytes;
    for (size_t row = 0; row < dataset->rows; at += column->cells[row++].length) column->cells[row].bytes = at;
    return column;
}

static bool decode_base64(struct span cell, size_t unused, struct buffer *out) {
    (void)unused;
    cell = trimmed(cell);
    int length = EVP_DecodeBlock((unsigned char *)buffer_reserve(out, cell.length), (const unsigned char *)cell.bytes,
                                 (int)cell.length);
    if (length < 0 || (size_t)length * 4 != cell.length * 3) return false;
    /* OpenSSL counts the padding as zeros. */
    if (length) length -= (cell.bytes[cell.length - 1] == '=') + (cell.bytes[cell.length - 2] == '=');
    out->length += (size_t)length;
    return true;
}

static bool write_expiry(struct span cell, size_t unused, struct buffer *out) {
    (void)unused;
    uint64_t seconds = 0;
    cell = trimmed(cell);
    if (cell.length && !parse_digits(cell, &seconds)) return false;
    if (seconds)
        buffer_printf(out, "$2\r\nEX\r\n$%d\r\n%" PRIu64 "\r\n", snprintf(NULL, 0, "%" PRIu64, seconds), seconds);
    return true;
}

static bool write_word_count(struct span expiry, size_t words, struct buffer *out) {
    buffer_printf(out, "%zu", words + (expiry.length ? 2 : 0));
    return true;
}

const struct column *dataset_field(struct dataset *dataset, struct span name, struct failure *failure) {
    const size_t suffix = strlen(":base64");
    bool encoded = name.length > suffix && span_is((struct span){name.bytes + name.length - suffix, suffix}, ":base64");
    if (encoded) name.length -= suffix;
    const struct column *column = find_column(dataset, name, failure);
    return column && encoded ? derive(dataset, column, decode_base64, 0, "padded base64", failure) : column;
}

const struct column *dataset_expiry(struct dataset *dataset, struct span name, struct failure *failure) {
    const struct column *column = find_column(dataset, name, failure);
    return column ? derive(dataset, column, write_expiry, 0, "whole seconds", failure) : NULL;
}

const struct column *dataset_word_counts(struct dataset *dataset, const struct column *expiry, size_t words) {
    struct failure never;
    return derive(dataset, expiry, write_word_count, words, "", &never);
}
