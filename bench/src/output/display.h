/* What a person, or a script written for redis-benchmark, reads. Results go to standard output;
 * warnings go to standard error. */
#pragma once

#include "run/consumer.h"

struct display {
    bool shows_results; /* false where the records have standard output */
    bool header_shown, one_key_shown;
    bool is_optional; /* a file has the results too, so the run goes on without standard output */
    int error;        /* of the first write that failed */
};

bool display_consume(void *state, const struct event *event);
