#include <stdlib.h>

#include "base/clock.h"
#include "fixture.h"
#include "unit.h"

static struct fixture *accepted(const char *line) {
    struct fixture *fixture = fixture_parse(line);
    assert_string_equal(fixture->failure.text, "");
    return fixture;
}

TEST(the_defaults_are_those_of_redis_benchmark) {
    struct fixture *fixture = fixture_build("");
    const struct options *options = &fixture->options;
    assert_string_equal(options->host, "127.0.0.1");
    assert_true(options->port == 6379 && options->clients == 50 && options->pipeline == 1 && options->threads == 1);
    assert_int_equal(fixture->workload.values.largest, 3);
    assert_int_equal(test_job_budget(&fixture->workload.tests[0], options), 100000);
    fixture_free(fixture);
}

TEST(flags_end_at_the_first_word_of_the_command) {
    struct fixture *fixture = accepted("-c 3 --threads=8 -a -x --duration 250ms lrange list 0 -1");
    const struct options *options = &fixture->options;
    assert_string_equal(options->password, "-x");
    assert_int_equal(options->threads, 3);
    assert_int_equal(options->duration, 250 * MILLISECOND);
    assert_int_equal(options->timeout, 0);
    assert_int_equal(options->word_count, 4);
    assert_string_equal(options->words[3], "-1");
    fixture_free(fixture);
}

TEST(a_password_flag_wins_over_the_environment) {
    setenv("REDISCLI_AUTH", "outer", 1);
    struct fixture *without = accepted("--user me"), *with = accepted("-a inner");
    assert_string_equal(without->options.password, "outer");
    assert_string_equal(with->options.password, "inner");
    unsetenv("REDISCLI_AUTH");
    fixture_free(without);
    fixture_free(with);
}

TEST(a_bad_command_line_is_refused_with_the_flag_and_what_it_expects) {
    static const char *const cases[][2] = {
        {"--bogus", "unknown flag '--bogus'"},
        {"-c", "-c needs a value"},
        {"-c 0", "-c: expected a whole number from 1 to 1000000"},
        {"-n 1e3", "-n: expected a whole number"},
        {"-n 18446744073709551617", "-n: expected a whole number"},
        {"--key-max 1000000000000000000", "to 999999999999999999,"},
        {"--tls=yes", "takes no value"},
        {"--rps nan", "--rps: expected a number"},
        {"--duration 5d", "--duration: expected seconds"},
        {"--key-pattern zip", "one of uniform|zipf"},
        {"--weight 2", "after the --command"},
        {"-n 5 --duration 1", "give one of them"},
        {"--cacert ca.crt", "add --tls"},
        {"--ramp-rps 1 --rps 5", "a ramp needs a length"},
        {"--sequential", "need a range of keys"},
        {"--key-min 5 --key-max 4", "below --key-min"},
        {"-r 10 --key-mean 9.5", "within the keys"},
        {"-r 10 --key-stddev 101", "ten times the range"},
        {"-t nothing", "there is no test 'nothing'"},
        {"-t set --cache-aside", "needs a GET"},
        {"--replay /dev/null/capture", "cannot read /dev/null/capture"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fixture *fixture = fixture_build(cases[i][0]);
        assert_contains(fixture->failure.text, cases[i][1]);
        fixture_free(fixture);
    }
}

TEST(a_uri_gives_login_place_database_and_tls) {
    static const char *const cases[][2] = {
        {"-u redis://", "- - 127.0.0.1 6379 0 plain"},
        {"-u valkey://db.test/", "- - db.test 6379 0 plain"},
        {"-u REDISS://me:pw@db.test:7000/3", "me pw db.test 7000 3 tls"},
        {"-u redis://pw@db.test", "- pw db.test 6379 0 plain"},
        {"-u redis://:p@s/s:w@:7000", "- p@s/s:w 127.0.0.1 7000 0 plain"},
        {"-u valkeys://m%3Ae:%25%40@[::1]:7000/1", "m:e %@ ::1 7000 1 tls"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fixture *fixture = accepted(cases[i][0]);
        const struct options *o = &fixture->options;
        char got[100];
        snprintf(got, sizeof got, "%s %s %s %d %d %s", o->user ? o->user : "-", o->password ? o->password : "-",
                 o->host, (int)o->port, (int)o->database, o->tls.enabled ? "tls" : "plain");
        assert_string_equal(got, cases[i][1]);
        fixture_free(fixture);
    }
}

TEST(a_bad_uri_is_refused_without_showing_its_password) {
    static const char *const lines[] = {
        "-u http://:secret@host",  "-u redis://:secret%4@host", "-u redis://:secret%00@host", "-u redis://me:secret",
        "-u redis://:secret@[::1", "-u redis://:secret@host:0", "-u redis://host/secret",     "-u redis://host?secret"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct fixture *fixture = fixture_parse(lines[i]);
        assert_contains(fixture->failure.text, "-u: ");
        assert_null(strstr(fixture->failure.text, "secret"));
        fixture_free(fixture);
    }
}

TEST(durations_take_units_and_keep_to_their_bounds) {
    static const struct {
        const char *text;
        uint64_t milliseconds; /* 0: refused */
    } cases[] = {{"1.5", 1500}, {"2s", 2000}, {"1ms", 1}, {"2m", 120000}, {"1H", 3600000}, {"", 0},
                 {"ms", 0},     {"-1", 0},    {"inf", 0}, {"61m", 0},     {"1 s", 0},      {"0.5ms", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct failure failure;
        uint64_t value = 0;
        assert_int_equal(parse_duration(cases[i].text, 0.001, 3600, &value, &failure), cases[i].milliseconds > 0);
        assert_int_equal(value, cases[i].milliseconds * MILLISECOND);
    }
}

TEST(sizes_are_one_a_range_or_a_weighted_list) {
    static const char *const bad[] = {"", "-5", "5-", "9-5", "1,2", "1:1,2", "1:0", "1:1,", "1:x", "1073741825"};
    struct size_list list;
    struct failure failure;
    for (size_t i = 0; i < COUNT_OF(bad); i++) assert_false(parse_sizes(bad[i], &list, &failure));
    assert_true(parse_sizes("0:9,100-1000:1", &list, &failure));
    const struct range expected[] = {{1, 1}, {100, 1000}};
    assert_int_equal(list.count, 2);
    assert_memory_equal(list.sizes, expected, sizeof expected);
    assert_true(list.weights[0] == 9 && list.weights[1] == 1);
}

int main(void) {
    unsetenv("REDISCLI_AUTH");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_defaults_are_those_of_redis_benchmark),
        cmocka_unit_test(flags_end_at_the_first_word_of_the_command),
        cmocka_unit_test(a_password_flag_wins_over_the_environment),
        cmocka_unit_test(a_bad_command_line_is_refused_with_the_flag_and_what_it_expects),
        cmocka_unit_test(a_uri_gives_login_place_database_and_tls),
        cmocka_unit_test(a_bad_uri_is_refused_without_showing_its_password),
        cmocka_unit_test(durations_take_units_and_keep_to_their_bounds),
        cmocka_unit_test(sizes_are_one_a_range_or_a_weighted_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
