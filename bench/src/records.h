/* The JSON Lines records, as docs/formats.md describes them. Each is flushed as it is written. */
#pragma once

#include "result.h"

struct records {
    FILE *file;     /* from --json FILE, or NULL */
    bool to_stdout; /* under --json - and --driven */
    int error;      /* of the first write that failed */
};

bool records_open(struct records *records, const struct options *options, struct failure *failure);
/* Fails if any record was not written. */
bool records_close(struct records *records, struct failure *failure);

void records_plan(struct records *records, const struct plan *plan, const struct test *test);
void records_start(struct records *records, const struct result *result);
void records_slice(struct records *records, const struct result *result, const struct slice *slice, uint64_t length);
void records_summary(struct records *records, const struct result *result);

/* The driven mode's two answers. `burst` holds what was counted since the last `go`. */
void records_ready(struct records *records, const struct result *result);
void records_done(struct records *records, const struct result *result, const struct tally *burst, uint64_t length,
                  double began, bool finished);
