#include <math.h>

#include "fixture.h"
#include "unit.h"

enum { DRAWS = 200000, CELLS = 300 };

struct sample {
    double weights[CELLS], counts[CELLS];
};

/* Pearson's test, with rare cells pooled. By Wilson and Hilferty's approximation, a true fit fails once in 30,000. */
static bool fits(const struct sample *sample) {
    double total = 0, statistic = 0, freedom = -1, expected = 0, seen = 0;
    for (size_t i = 0; i < CELLS; i++) total += sample->weights[i];
    for (size_t i = 0; i < CELLS; i++) {
        if (sample->weights[i] == 0 && sample->counts[i] > 0) return false;
        expected += sample->weights[i] / total * (double)DRAWS;
        seen += sample->counts[i];
        if (expected < 20) continue;
        statistic += pow(seen - expected, 2) / expected;
        freedom++;
        expected = seen = 0;
    }
    double variance = 2 / (9 * freedom);
    return cbrt(statistic / freedom) < 1 - variance + 4 * sqrt(variance);
}

/* Counts the first number of the job, less `first`, in cells of `width`. */
static struct sample drawn(const char *line, uint64_t first, uint64_t width) {
    struct sample sample = {0};
    struct fixture *fixture = fixture_build(line);
    assert_string_equal(fixture->failure.text, "");
    for (uint64_t i = 0, number; i < DRAWS; i++) {
        job_draw(fixture->workload.tests[0].jobs, &fixture->source, i, 0, &(struct job_position){0}, &number);
        assert_in_range(number, first, first + CELLS * width - 1);
        sample.counts[(number - first) / width]++;
    }
    fixture_free(fixture);
    return sample;
}

TEST(uniform_keys_and_ranges_cover_both_ends_evenly) {
    struct sample keys = drawn("--key-min 7 --key-max 306 get __key__", 7, 1), range = drawn("get __int:1-300__", 1, 1);
    for (size_t i = 0; i < CELLS; i++) keys.weights[i] = range.weights[i] = 1;
    assert_true(fits(&keys) && fits(&range));
}

static bool fits_zipf(struct sample sample, double exponent, double first_rank, size_t width) {
    for (size_t key = 0; key < CELLS * width; key++)
        sample.weights[key / width] += pow((double)key + first_rank, -exponent);
    return fits(&sample);
}

TEST(zipf_keys_follow_their_exponent_and_no_other) {
    struct sample sample = drawn("-r 300 --key-pattern zipf get __key__", 0, 1);
    assert_true(fits_zipf(sample, 1, 1, 1));
    assert_false(fits_zipf(sample, 1.03, 1, 1));
    assert_true(fits_zipf(drawn("-r 300000 --key-pattern zipf --zipf-exponent 0.7 get __key__", 0, 1000), .7, 1, 1000));
    /* So steep that the weight falls by a quarter within a band. */
    sample = drawn("-r 300 --key-pattern zipf --zipf-exponent 10 --zipf-first-rank 500 get __key__", 0, 1);
    assert_true(fits_zipf(sample, 10, 500, 1));
}

static bool fits_bell(struct sample sample, double mean, double stddev) {
    for (size_t i = 0; i < CELLS; i++)
        sample.weights[i] =
            erfc(((double)i - 0.5 - mean) / stddev / M_SQRT2) - erfc(((double)i + 0.5 - mean) / stddev / M_SQRT2);
    return fits(&sample);
}

TEST(gaussian_keys_follow_a_bell_cut_to_the_range) {
    assert_true(fits_bell(drawn("-r 300 --key-pattern gaussian get __key__", 0, 1), 149.5, 50));
    const char *line = "--key-min 100 -r 300 --key-pattern gaussian --key-mean 101.25 --key-stddev 3 get __key__";
    assert_true(fits_bell(drawn(line, 100, 1), 1.25, 3));
}

TEST(a_narrow_bell_keeps_its_shape_where_doubles_cannot_count_keys) {
    const char *line = "--key-max 999999999999999999 --key-pattern gaussian --key-mean 999999999999999999 "
                       "--key-stddev 40 get __key__";
    assert_true(fits_bell(drawn(line, LIMIT_KEY_NUMBER - (CELLS - 1), 1), CELLS - 1, 40));
}

TEST(sizes_follow_their_weights) {
    struct sample sample = drawn("-d 3:6,10-13:3,200:1 echo __data__", 0, 1);
    sample.weights[3] = 6, sample.weights[200] = 1;
    for (size_t size = 10; size <= 13; size++) sample.weights[size] = 0.75;
    assert_true(fits(&sample));
}

TEST(a_weighted_choice_follows_any_weights_and_never_draws_a_weight_of_zero) {
    for (uint64_t seed = 0; seed < 10; seed++) {
        struct random random = random_stream(seed, 0);
        struct sample sample = {0};
        struct weighted_choice choice;
        size_t count = 10 + random_below(&random, CELLS - 10);
        for (size_t i = 0; i < count; i++) sample.weights[i] = pow((double)random_below(&random, 10), 3);
        weighted_choice_init(&choice, sample.weights, count);
        for (int i = 0; i < DRAWS; i++) sample.counts[weighted_choice_draw(&choice, &random)]++;
        assert_true(fits(&sample));
        weighted_choice_free(&choice);
    }
}

TEST(partitioned_clients_write_each_key_exactly_once) {
    struct fixture *fixture = fixture_build("-r 100 -c 7 --key-pattern partitioned get __key__");
    int seen[100] = {0};
    for (uint64_t client = 0, number; client < 7; client++)
        for (struct job_position job_position = {0}; job_position.passes < share_size(100, 7, client);
             job_position.passes++) {
            job_draw(fixture->workload.tests[0].jobs, &fixture->source, 0, client, &job_position, &number);
            seen[number]++;
        }
    for (size_t key = 0; key < COUNT_OF(seen); key++) assert_int_equal(seen[key], 1);
    fixture_free(fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uniform_keys_and_ranges_cover_both_ends_evenly),
        cmocka_unit_test(zipf_keys_follow_their_exponent_and_no_other),
        cmocka_unit_test(gaussian_keys_follow_a_bell_cut_to_the_range),
        cmocka_unit_test(a_narrow_bell_keeps_its_shape_where_doubles_cannot_count_keys),
        cmocka_unit_test(sizes_follow_their_weights),
        cmocka_unit_test(a_weighted_choice_follows_any_weights_and_never_draws_a_weight_of_zero),
        cmocka_unit_test(partitioned_clients_write_each_key_exactly_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
