/* The result of one test, as it grows slice by slice. Starts zeroed but for `plan` and `test`. */
#pragma once

#include "measure/details.h"
#include "run/losses.h"
#include "worker/plan.h"

enum { MILLISECONDS = 1000 };

struct warning {
    const char *name, *remedy;
    char message[512];
};

/* Connecting or warming up: outside the measured window. */
struct phase {
    uint64_t length;
    struct tally tally;
    struct details details;
};

struct result {
    const struct plan *plan;
    const struct test *test;
    struct phase setup, warmup;
    struct tally total;
    struct details details;
    struct losses losses; /* of a test that numbers its writes */
    uint64_t window;
    double began; /* in Unix time */
    bool interrupted;
    struct failure failure;
    struct warning *warnings;
    size_t warning_count;

    uint64_t recent[MILLISECONDS], recent_ops, milliseconds; /* a ring of the last second's operations */
};

void result_add_slice(struct result *result, const struct slice *slice, uint64_t length);
double result_ops_last_second(const struct result *result);
double result_rate(const struct result *result, uint64_t count);
/* The busiest thread's share of the window. */
double result_busy(const struct result *result);
/* A part of a load hears the other parts' messages too, so only their sum says what is missing. */
bool result_knows_backlog(const struct result *result);
/* For a test of one command, that is the total. */
const struct tally *result_command(const struct result *result, size_t command);
void result_free(struct result *result);
