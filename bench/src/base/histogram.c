#include "base/histogram.h"

#include <math.h>

#include "base/memory.h"

struct hdr_histogram *histogram_new(void) {
    struct hdr_histogram *histogram;
    if (hdr_init(1, HISTOGRAM_TOP / MICROSECOND, 3, &histogram) != 0) memory_exhausted();
    return histogram;
}

uint64_t histogram_count(const struct hdr_histogram *histogram) {
    return histogram ? (uint64_t)histogram->total_count : 0;
}

void histogram_add(struct hdr_histogram **sum, const struct hdr_histogram *part) {
    if (histogram_count(part)) hdr_add(histogram_needed(sum), part);
}

/* The smallest value that this share of the samples does not exceed. The library rounds the rank to the
 * nearest, which for few samples gives a percentile that too many of them exceed. */
static double percentile(const struct hdr_histogram *histogram, double share) {
    double count = (double)histogram->total_count, rank = ceil(share * count - 1e-9);
    return (double)hdr_value_at_percentile(histogram, 100 * rank / count) / 1000;
}

struct latency histogram_summarize(const struct hdr_histogram *histogram) {
    if (!histogram_count(histogram)) return (struct latency){0};
    return (struct latency){
        .min = (double)hdr_min(histogram) / 1000,
        .mean = hdr_mean(histogram) / 1000,
        .p50 = percentile(histogram, 0.5),
        .p90 = percentile(histogram, 0.9),
        .p95 = percentile(histogram, 0.95),
        .p99 = percentile(histogram, 0.99),
        .p999 = percentile(histogram, 0.999),
        .p9999 = percentile(histogram, 0.9999),
        .max = (double)hdr_max(histogram) / 1000,
    };
}
