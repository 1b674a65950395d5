/* What a person, or a script written for redis-benchmark, reads. Results go to standard output; progress and
 * warnings go to standard error. */
#pragma once

#include "result.h"

struct display {
    const struct options *options;
    bool shows_results, shows_progress;
    bool progress_shown, header_shown, one_key_shown;
};

void display_init(struct display *display, const struct options *options, bool stdout_taken);
void display_progress(struct display *display, const struct result *result, const struct slice *slice);
void display_result(struct display *display, const struct result *result);
