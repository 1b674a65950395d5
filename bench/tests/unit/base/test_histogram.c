#include "base/histogram.h"
#include "unit.h"

TEST(a_percentile_is_the_smallest_value_that_its_share_does_not_exceed) {
    struct hdr_histogram *histogram = histogram_new();
    for (uint64_t count = 1; count <= 300; count++) {
        histogram_record(histogram, count * MICROSECOND, 1);
        struct latency latency = histogram_summarize(histogram);
        assert_int_equal((uint64_t)(latency.p50 * 1000 + 0.25), (count + 1) / 2);
        assert_int_equal((uint64_t)(latency.p99 * 1000 + 0.25), (count * 99 + 99) / 100);
    }
    hdr_close(histogram);
}

TEST(no_sample_is_lost_at_either_end_or_in_a_sum) {
    struct hdr_histogram *part = histogram_new(), *sum = NULL;
    histogram_record(part, 0, 2);
    histogram_record(part, NEVER, 3);
    histogram_add(&sum, NULL);
    histogram_add(&sum, part);
    histogram_add(&sum, part);
    assert_int_equal(histogram_count(sum), 10);
    assert_true(histogram_summarize(sum).min == 0 && histogram_summarize(sum).max >= 86400e3);
    hdr_close(part);
    hdr_close(sum);
}

TEST(sums_and_summaries_are_those_of_the_library) {
    struct hdr_histogram *part = histogram_new(), *ours = NULL, *theirs = histogram_new();
    for (uint64_t i = 0; i < 10000; i++) histogram_record(part, i * i * i, 10);
    histogram_add(&ours, part);
    hdr_add(theirs, part);
    assert_memory_equal(ours->counts, theirs->counts, (size_t)theirs->counts_len * sizeof *theirs->counts);
    struct latency latency = histogram_summarize(ours);
    assert_true(latency.mean == hdr_mean(theirs) / 1000 && latency.max == (double)hdr_max(theirs) / 1000);
    const double percents[] = {50, 90, 95, 99, 99.9, 99.99};
    const double found[] = {latency.p50, latency.p90, latency.p95, latency.p99, latency.p999, latency.p9999};
    for (size_t i = 0; i < sizeof found / sizeof *found; i++)
        assert_true(found[i] == (double)hdr_value_at_percentile(theirs, percents[i]) / 1000);
    hdr_close(part);
    hdr_close(ours);
    hdr_close(theirs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_percentile_is_the_smallest_value_that_its_share_does_not_exceed),
        cmocka_unit_test(no_sample_is_lost_at_either_end_or_in_a_sum),
        cmocka_unit_test(sums_and_summaries_are_those_of_the_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
