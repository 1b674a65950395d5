#include "fixture.h"
#include "job_check.h"
#include "unit.h"

/* `expected` has a line "SECONDS DATABASE WORDS" for each job. */
static void assert_replays(const char *capture, const char *expected, uint64_t skipped) {
    struct fixture *fixture = fixture_build("ping");
    const struct test *test = fixture_add_capture(fixture, span_of(capture));
    assert_string_equal(fixture->failure.text, "");
    struct buffer jobs = {0};
    for (size_t i = 0; i < test->recording.count; i++) {
        buffer_printf(&jobs, "%g %d ", test->recording.times[i],
                      (int)test->jobs[test->recording.entries[i].job].database);
        job_check_entry(test, i, 0, false, &jobs);
        buffer_printf(&jobs, "\n");
    }
    assert_string_equal(jobs.bytes, expected);
    assert_int_equal(test->recording.skipped_lines, skipped);
    buffer_free(&jobs);
    fixture_free(fixture);
}

TEST(kvrocks_has_a_namespace_and_microseconds_without_padding) {
    assert_replays("10.999000 [__namespace 127.0.0.1:1] \"GET\" \"a\"\n"
                   "11.9000 [2nd 127.0.0.1:1] \"GET\" \"b\"\n",
                   "0 0 GET a\n0.01 0 GET b\n", 0);
}

TEST(escapes_are_decoded_and_placeholders_stay_text) {
    assert_replays("\xef\xbb\xbfOK\r\n"
                   "10.5 [0 127.0.0.1:1] \"SET\" \"__key__\" \"a\\\"] \\\"\\\\\\r\\xff\"\r\n"
                   "11.0 [3 [::1]:2] \"ECHO\" \";\" \"\"\r\n",
                   "0 0 SET __key__ a\"] \"\\\r\xff\n0.5 3 ECHO ; \n", 0);
}

TEST(time_never_runs_backwards) {
    assert_replays("5 [0 a] \"A\"\n7 [0 a] \"B\"\n4 [0 a] \"C\"\n", "0 0 A\n2 0 B\n2 0 C\n", 0);
}

TEST(commands_of_scripts_and_about_connections_are_left_out) {
    assert_replays("1 [0 a] \"AUTH\" \"(redacted)\"\n1 [1 a] \"select\" \"1\"\n1 [1 a] \"EVAL\" \"x\" \"0\"\n"
                   "1 [1 lua] \"GET\" \"k\"\n1 [1 a] \"SUBSCRIBE\" \"c\"\n1 [1 b] \"EXEC\"\n",
                   "0 1 EVAL x 0\n", 4);
}

TEST(a_transaction_is_one_job_whatever_comes_between_its_lines) {
    assert_replays("1 [0 a] \"MULTI\"\n1 [0 b] \"GET\" \"k\"\n1 [0 c] \"MULTI\"\n2 [0 a] \"INCR\" \"n\"\n"
                   "2 [0 a] \"EXEC\"\n",
                   "0 0 GET k\n1 0 MULTI ; INCR n ; EXEC\n", 1);
}

TEST(a_transaction_cannot_bring_in_what_is_left_out_elsewhere) {
    assert_replays("1 [0 a] \"MULTI\"\n1 [0 a] \"REPLICAOF\" \"NO\" \"ONE\"\n1 [0 a] \"MULTI\"\n1 [0 a] \"EXEC\"\n",
                   "0 0 MULTI ; EXEC\n", 2);
}

TEST(reset_abandons_a_transaction) {
    assert_replays("1 [0 a] \"MULTI\"\n1 [0 a] \"RESET\"\n1 [0 a] \"GET\" \"k\"\n", "0 0 GET k\n", 2);
}

TEST(a_last_line_that_was_cut_short_is_skipped) {
    assert_replays("1 [0 a] \"PING\"\n2 [0 a] \"SET\" \"k", "0 0 PING\n", 1);
}

/* The last entry, in the second pass over 100 numbers, where each has moved by 65. */
static void assert_sent(const char *commands, bool hurried, const char *expected) {
    struct fixture *fixture = fixture_build("ping");
    fixture->options.replay_spread = 100;
    struct buffer capture = {0}, sent = {0};
    buffer_printf(&capture, "1 [0 a] \"GET\" k:1\n1 [0 a] %s\n", commands);
    const struct test *test = fixture_add_capture(fixture, span_of(capture.bytes));
    assert_non_null(test);
    job_check_entry(test, test->recording.count - 1, 1, hurried, &sent);
    assert_string_equal(sent.bytes, expected);
    buffer_free(&capture);
    buffer_free(&sent);
    fixture_free(fixture);
}

TEST(spreading_moves_one_number_in_each_key_and_nothing_else) {
    assert_sent("\"MSET\" u:1 2 v2:3:50:1700000000 4", false, "MSET u:66 2 v2:3:15:1700000000 4");
    assert_sent("\"EVALSHA\" 1 2 {u:1}:2 k:0042 3", false, "EVALSHA 1 2 {u:66}:2 k:0007 3");
    assert_sent("\"DEL\" 5f3a-1b k:100", false, "DEL 5f3a-1b k:100");
    assert_sent("\"BLPOP\" q:1 5\n1 [0 b] \"LPUSH\" q:1 x", false, "LPUSH q:1 x");
}

TEST(a_hurried_read_does_not_wait) {
    assert_sent("\"XREADGROUP\" GROUP block c BLOCK 0 STREAMS s >", true, "XREADGROUP GROUP block c STREAMS s >");
    assert_sent("\"BLMPOP\" 5 1 q LEFT", true, "BLMPOP 0.002 1 q LEFT");
}

TEST(clients_that_come_and_go_take_over_each_others_connections) {
    struct fixture *fixture = fixture_build("ping");
    struct buffer capture = {0};
    for (int i = 0; i < 3000; i++) buffer_printf(&capture, "1 [0 c%d] \"PING\"\n", i);
    const struct recording *recording = &fixture_add_capture(fixture, span_of(capture.bytes))->recording;
    assert_int_equal(recording->connections, 1000);
    assert_int_equal(recording->entries[7].next, 1007);
    assert_int_equal(recording->entries[2007].next, 7);
    buffer_free(&capture);
    fixture_free(fixture);
}

TEST(other_text_is_refused_with_its_line_number) {
    static const char *const cases[][2] = {
        {"OK\n", "no command to replay"},
        {"OK\r\nSET a b\r\n", "line 2: expected MONITOR output"},
        {"nan [0 a] \"PING\"\n", "line 1: expected MONITOR output"},
        {"1 [0 a] \"GET\" \"k\n", "line 1: a quote is not closed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fixture *fixture = fixture_build("--cluster ping");
        assert_null(fixture_add_capture(fixture, span_of(cases[i][0])));
        assert_contains(fixture->failure.text, cases[i][1]);
        fixture_free(fixture);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kvrocks_has_a_namespace_and_microseconds_without_padding),
        cmocka_unit_test(escapes_are_decoded_and_placeholders_stay_text),
        cmocka_unit_test(time_never_runs_backwards),
        cmocka_unit_test(commands_of_scripts_and_about_connections_are_left_out),
        cmocka_unit_test(a_transaction_is_one_job_whatever_comes_between_its_lines),
        cmocka_unit_test(a_transaction_cannot_bring_in_what_is_left_out_elsewhere),
        cmocka_unit_test(reset_abandons_a_transaction),
        cmocka_unit_test(a_last_line_that_was_cut_short_is_skipped),
        cmocka_unit_test(spreading_moves_one_number_in_each_key_and_nothing_else),
        cmocka_unit_test(a_hurried_read_does_not_wait),
        cmocka_unit_test(clients_that_come_and_go_take_over_each_others_connections),
        cmocka_unit_test(other_text_is_refused_with_its_line_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
