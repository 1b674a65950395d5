#include <inttypes.h>
#include <stdlib.h>

#include "fixture.h"
#include "job_check.h"
#include "unit.h"

/* The words of the first job on its given pass. */
static void assert_sends(const char *line, uint64_t pass, const char *expected) {
    struct fixture *fixture = fixture_build(line);
    assert_string_equal(fixture->failure.text, "");
    const struct job *job = fixture->workload.tests[0].jobs;
    uint64_t *numbers = memory_new(job->variable_count, sizeof *numbers);
    struct buffer words = {0};
    job_draw(job, &fixture->source, pass, 0, &(struct job_position){.passes = pass, .cursor = 77}, numbers);
    job_check(job, &fixture->workload.values, numbers, &words);
    assert_string_equal(words.bytes, expected);
    buffer_free(&words);
    free(numbers);
    fixture_free(fixture);
}

TEST(each_placeholder_expands_as_the_help_says) {
    assert_sends("-t get", 0, "GET key:__rand_int__");
    assert_sends("-t set -r 99 --sequential -d 5 --data-fill ab --ttl 9", 42, "SET key:000000000042 ababa EX 9");
    assert_sends("-r 99 --sequential mget __rand_int__ __key__", 3, "mget 000000000006 key:7");
    assert_sends("-r 99 --sequential get a__rand_1st__ ; get b__rand_1st__", 3,
                 "get a000000000003 ; get b000000000003");
    assert_sends("scan __cursor__ count __int:5__", 0, "scan 77 count 5");
    assert_sends("echo __da__empty__ta__ {tag} ___ ''", 0, "echo __data__ {tag} ___ ");
    assert_sends("--cluster -r 9 --sequential get {tag}__key__", 1, "get {xyz}key:1");
    assert_sends("--script /dev/null evalsha __sha__ 0", 0, "evalsha da39a3ee5e6b4b0d3255bfef95601890afd80709 0");
    assert_sends("-r 5 --sequential -d 1-9 --size-by-key --data-fill x set __key__ __data__", 2, "set key:2 xxxxx");
    assert_sends("--command 'multi ; 2 incr \"a b\" ; exec'", 0, "multi ; incr a b ; incr a b ; exec");
}

TEST(the_set_after_a_miss_has_the_key_of_the_get) {
    assert_sends("--cache-aside -r 99 --sequential --ttl 7 --data-fill v get __int:3__:__key__", 8,
                 "get 3:key:8 ; SET 3:key:8 vvv EX 7");
}

/* Adds a placeholder or some text to the template, and what it should become to `expected`. */
static void add_part(struct random *random, struct buffer *line, struct buffer *expected, uint64_t **number) {
    uint64_t power = 1;
    for (uint64_t digits = random_below(random, 20); digits; digits--) power *= 10;
    uint64_t edgy = random_below(random, 2) ? power - random_below(random, 2) : random_next(random) % power;
    switch (random_below(random, 5)) {
    case 0:
        buffer_printf(line, "__rand_int__");
        buffer_printf(expected, "%012" PRIu64, *(*number)++ = edgy % LIMIT_KEYS);
        break;
    case 1:
        buffer_printf(line, "__key__");
        buffer_printf(expected, "key:%" PRIu64, *(*number)++ = edgy);
        break;
    case 2:
        buffer_printf(line, "__data__");
        buffer_printf(expected, "%*s", (int)(*(*number)++ = 1 + edgy % 1100), "");
        break;
    default: buffer_printf(line, "$1\\r\\n*"), buffer_printf(expected, "$1\r\n*");
    }
}

TEST(any_template_gives_the_words_that_printf_gives) {
    for (uint64_t seed = 0; seed < 1500; seed++) {
        struct random random = random_stream(seed, 0);
        struct buffer line = {0}, expected = {0}, words = {0};
        uint64_t numbers[16], *next = numbers;
        buffer_printf(&line, "%s -r 9 -d 1-1100 --data-fill ' ' set", seed % 2 ? "--cluster" : "");
        buffer_printf(&expected, "set");
        for (uint64_t arguments = random_below(&random, 5); arguments; arguments--) {
            buffer_printf(&line, " \"");
            buffer_printf(&expected, " ");
            for (uint64_t parts = random_below(&random, 5); parts; parts--) add_part(&random, &line, &expected, &next);
            buffer_printf(&line, "\"");
        }
        struct fixture *fixture = fixture_build(line.bytes);
        assert_string_equal(fixture->failure.text, "");
        job_check(fixture->workload.tests[0].jobs, &fixture->workload.values, numbers, &words);
        assert_string_equal(words.bytes, expected.bytes);
        fixture_free(fixture);
        buffer_free(&line);
        buffer_free(&expected);
        buffer_free(&words);
    }
}

TEST(every_built_in_test_is_well_formed_under_any_flags) {
    static const char *const lines[] = {"", "-r 1000000000000", "--cluster",
                                        "--cluster -r 50 -d 1-300 --random-data --ttl 1-100 --cache-aside"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct fixture *fixture = fixture_build(lines[i]);
        assert_int_equal(fixture->workload.test_count, 21);
        for (size_t test = 0; test < fixture->workload.test_count; test++)
            job_check_test(&fixture->workload.tests[test], &fixture->source);
        fixture_free(fixture);
    }
}

TEST(a_transaction_is_one_unit_that_follows_its_first_key) {
    struct fixture *fixture = fixture_build("--cluster multi ; set a 1 ; get b ; exec ; wait 1 0 ; ping");
    const struct step *steps = fixture->workload.tests[0].jobs->steps;
    for (int i = 0; i < 5; i++) assert_ptr_equal(steps[i].route, &steps[1].key);
    /* A redirect moves the WAIT with the writes that it covers. */
    for (int i = 0; i < 5; i++) assert_true(steps[i].unit_first == 0 && steps[i].unit_last == 4);
    assert_int_equal(steps[5].unit_first, 5);
    assert_false(steps[2].reads_only);
    assert_int_equal(steps[3].queued_lookups, 2);
    fixture_free(fixture);
}

TEST(a_cluster_request_follows_its_first_key_wherever_that_stands) {
    static const char *const lines[] = {"--cluster get K", "--cluster evalsha abc 1 K", "--cluster object freq K",
                                        "--cluster xread count 1 streams K 0", "--cluster blmpop 0 1 K left"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct fixture *fixture = fixture_build(lines[i]);
        assert_string_equal(fixture->workload.tests[0].jobs->steps->route->text.bytes, "K");
        fixture_free(fixture);
    }
}

TEST(a_sequence_is_never_cut_short_by_the_request_count) {
    struct fixture *fixture = fixture_build("-n 10 multi ; incr a ; exec");
    assert_int_equal(test_job_budget(fixture->workload.tests, &fixture->options), 4);
    fixture_free(fixture);
}

TEST(a_template_that_cannot_run_is_refused_with_the_reason) {
    static const char *const cases[][2] = {
        {"subscribe news", "one reply per request"},
        {"multi ; get a", "MULTI has no EXEC"},
        {"get a ; ; get b", "no command before it"},
        {"10001 ping", "at most 10000"},
        {"--command ''", "empty"},
        {"--command 'get \"a'", "quote is not closed"},
        {"expire a __ttl__", "needs --ttl"},
        {"evalsha __sha2__ 0", "has no script"},
        {"get __int:9-1__", "__int:LOW-HIGH__"},
        {"get __int:1-9", "__int:LOW-HIGH__"},
        {"-P 2 scan __cursor__", "needs -P 1"},
        {"--key-max 1000000000000 get __rand_int__", "12 digits"},
        {"-d 1-1000000 3000 set a __data__", "2 GiB"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fixture *fixture = fixture_build(cases[i][0]);
        assert_contains(fixture->failure.text, cases[i][1]);
        fixture_free(fixture);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_placeholder_expands_as_the_help_says),
        cmocka_unit_test(the_set_after_a_miss_has_the_key_of_the_get),
        cmocka_unit_test(any_template_gives_the_words_that_printf_gives),
        cmocka_unit_test(every_built_in_test_is_well_formed_under_any_flags),
        cmocka_unit_test(a_transaction_is_one_unit_that_follows_its_first_key),
        cmocka_unit_test(a_cluster_request_follows_its_first_key_wherever_that_stands),
        cmocka_unit_test(a_sequence_is_never_cut_short_by_the_request_count),
        cmocka_unit_test(a_template_that_cannot_run_is_refused_with_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
