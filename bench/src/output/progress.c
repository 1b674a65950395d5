#include "output/progress.h"

#include <inttypes.h>

bool progress_consume(void *state, const struct event *event) {
    if (!*(bool *)state) return true;
    if (event->kind == EVENT_SUMMARY) fputs("\r\033[K", stderr);
    if (event->kind != EVENT_SLICE) return true;
    const struct result *result = event->result;
    const struct options *options = &result->plan->options;
    const uint64_t *counts = result->total.counts;
    double done = options->duration
                      ? (double)result->window / (double)options->duration
                      : (double)(counts[COUNT_OPS] + counts[COUNT_ERRORS]) / result->test->requests_per_job /
                            (double)test_job_budget(result->test, options);
    fprintf(stderr, "\r\033[K%.20s: %3.0f%%  %.0f ops/s  p99 %.3f ms", result->test->title.bytes,
            done < 1 ? 100 * done : 100, result_ops_last_second(result),
            histogram_summarize(event->tally->latency).p99);
    if (counts[COUNT_ERRORS]) fprintf(stderr, "  %" PRIu64 " errors", counts[COUNT_ERRORS]);
    return true;
}
