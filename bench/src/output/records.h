/* The JSON Lines records, as docs/records.md describes them. Each is flushed as it is written. */
#pragma once

#include "run/consumer.h"

struct records {
    FILE *file, *copy; /* from --json FILE, or NULL */
    bool to_stdout;    /* under --json - and --driven */
    int error;         /* of the first write that failed */
};

bool records_open(struct records *records, const struct options *options, struct failure *failure);
/* Fails if any record was not written. */
bool records_close(struct records *records, struct failure *failure);

void records_plan(struct records *records, const struct plan *plan, const struct test *test);
bool records_consume(void *state, const struct event *event);
