#include "base/histogram.h"

#include "base/memory.h"

struct hdr_histogram *histogram_new(void) {
    struct hdr_histogram *histogram;
    if (hdr_init(1, HISTOGRAM_TOP / MICROSECOND, 3, &histogram) != 0) memory_exhausted();
    return histogram;
}

uint64_t histogram_count(const struct hdr_histogram *histogram) {
    return histogram ? (uint64_t)histogram->total_count : 0;
}

/* Moves to the next bucket with samples, of which there must be one. The library's iterators work out the bounds of
 * every empty bucket too, which in a short run cost a few percent of all the CPU. */
static int64_t next_value(const struct hdr_histogram *histogram, int32_t *index) {
    do ++*index;
    while (!histogram->counts[*index]);
    return hdr_value_at_index(histogram, *index);
}

void histogram_add(struct hdr_histogram **sum, const struct hdr_histogram *part) {
    int32_t index = -1;
    for (int64_t left = (int64_t)histogram_count(part); left > 0; left -= part->counts[index]) {
        int64_t value = next_value(part, &index);
        hdr_record_values(histogram_needed(sum), value, part->counts[index]);
    }
}

/* A percentile is the smallest value that its share of the samples does not exceed. The library rounds the rank to
 * the nearest, which for few samples gives a percentile that too many of them exceed. */
struct latency histogram_summarize(const struct hdr_histogram *histogram) {
    if (!histogram_count(histogram)) return (struct latency){0};
    struct latency latency = {.min = (double)hdr_min(histogram) / 1000, .max = (double)hdr_max(histogram) / 1000};
    const struct {
        double share, *value;
    } percentiles[] = {{0.5, &latency.p50},  {0.9, &latency.p90},    {0.95, &latency.p95},
                       {0.99, &latency.p99}, {0.999, &latency.p999}, {0.9999, &latency.p9999}};
    double count = (double)histogram->total_count, sum = 0;
    size_t next = 0;
    int32_t index = -1;
    for (int64_t seen = 0; seen < histogram->total_count;) {
        int64_t value = next_value(histogram, &index);
        seen += histogram->counts[index];
        sum += (double)histogram->counts[index] * (double)hdr_median_equivalent_value(histogram, value);
        while (next < sizeof percentiles / sizeof *percentiles &&
               (double)seen >= percentiles[next].share * count - 1e-9)
            *percentiles[next++].value = (double)(hdr_next_non_equivalent_value(histogram, value) - 1) / 1000;
    }
    latency.mean = sum / count / 1000;
    return latency;
}
