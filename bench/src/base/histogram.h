/* Histograms of time: whole microseconds up to a day, to three significant digits. */
#pragma once

#include <hdr/hdr_histogram.h>

#include "base/clock.h"

#define HISTOGRAM_TOP (86400 * SECOND)

struct latency {
    double min, mean, p50, p90, p95, p99, p999, p9999, max; /* in milliseconds; all 0 without samples */
};

/* Release with hdr_close(). */
struct hdr_histogram *histogram_new(void);

static inline void histogram_record(struct hdr_histogram *histogram, uint64_t nanoseconds, uint64_t count) {
    if (nanoseconds > HISTOGRAM_TOP) nanoseconds = HISTOGRAM_TOP;
    hdr_record_values(histogram, (int64_t)((nanoseconds + MICROSECOND / 2) / MICROSECOND), (int64_t)count);
}

/* For histograms that are made on first use: NULL is an empty one. */
static inline struct hdr_histogram *histogram_needed(struct hdr_histogram **histogram) {
    return *histogram ? *histogram : (*histogram = histogram_new());
}
void histogram_add(struct hdr_histogram **sum, const struct hdr_histogram *part);
uint64_t histogram_count(const struct hdr_histogram *histogram);
struct latency histogram_summarize(const struct hdr_histogram *histogram);
