#include <math.h>

#include "base/clock.h"
#include "fixture.h"
#include "request/schedule.h"
#include "unit.h"

static struct schedule started(const struct fixture *fixture, uint64_t thread) {
    const struct options *options = &fixture->options;
    const struct workload *workload = &fixture->workload;
    struct schedule schedule;
    assert_string_equal(fixture->failure.text, "");
    schedule_init(&schedule, &workload->tests[workload->test_count - 1], options,
                  (struct share){thread, options->threads, options->clients}, random_stream(1, thread));
    schedule_restart(&schedule);
    return schedule;
}

static void assert_due(const char *line, uint64_t job, uint64_t due) {
    struct fixture *fixture = fixture_build(line);
    struct schedule schedule = started(fixture, 0);
    if (job) schedule_advance(&schedule, job);
    assert_int_equal(schedule.due, due);
    fixture_free(fixture);
}

TEST(threads_take_every_turn_once_between_them) {
    enum { TURNS = 100 };
    for (uint64_t clients = 1; clients < 12; clients++)
        for (uint64_t threads = 1; threads <= clients; threads++) {
            int taken[TURNS] = {0};
            for (struct share share = {0, threads, clients}; share.thread < threads; share.thread++)
                for (uint64_t nth = 0, turn; (turn = share_turn(&share, nth)) < TURNS; nth++) {
                    assert_int_equal(turn % clients % threads, share.thread);
                    taken[turn]++;
                }
            for (size_t turn = 0; turn < TURNS; turn++) assert_int_equal(taken[turn], 1);
        }
}

TEST(even_arrivals_interleave_across_uneven_threads) {
    struct fixture *fixture = fixture_build("--rps 1000 -c 5 --threads 2 ping");
    struct schedule schedules[] = {started(fixture, 0), started(fixture, 1)};
    for (uint64_t job = 0; job < 1000; job++) {
        struct schedule *next = &schedules[schedules[1].due < schedules[0].due];
        assert_int_equal(next->due, job * MILLISECOND);
        schedule_advance(next, 1);
    }
    fixture_free(fixture);
}

TEST(the_rate_counts_requests_and_does_not_drift) {
    assert_due("ping", 0, NEVER);
    assert_due("--rps 1000 multi ; incr a ; exec", 10, 30 * MILLISECOND);
    assert_due("--rps 3000 ping", 3000 * 86400ULL, 86400 * SECOND);
}

TEST(a_ramp_moves_the_rate_in_a_straight_line_and_then_holds_it) {
    assert_due("--ramp-rps 0 --rps 100 --ramp 10 ping", 0, 0);
    assert_due("--ramp-rps 0 --rps 100 --ramp 10 ping", 125, 5 * SECOND);
    assert_due("--ramp-rps 0 --rps 100 --ramp 10 ping", 700, 12 * SECOND);
    assert_due("--ramp-rps 300 --rps 100 --ramp 10 ping", 1250, 5 * SECOND);
    assert_due("--ramp-rps 100 --rps 100 --ramp 10 ping", 300, 3 * SECOND);
}

TEST(poisson_gaps_are_exponential_at_the_threads_share_of_the_rate) {
    enum { GAPS = 100000 };
    struct fixture *fixture = fixture_build("--rps 3000 --arrivals poisson -c 3 --threads 2 ping");
    struct schedule schedule = started(fixture, 1);
    double long_gaps = 0;
    for (int i = 0; i < GAPS; i++) {
        uint64_t before = schedule.due;
        schedule_advance(&schedule, 1);
        long_gaps += schedule.due - before > 2 * MILLISECOND;
    }
    assert_in_range(schedule.due, 99 * SECOND, 101 * SECOND);
    assert_true(fabs(long_gaps / (double)GAPS - exp(-2)) < 0.005);
    fixture_free(fixture);
}

TEST(a_replay_keeps_its_timing_and_leaves_an_average_gap_between_passes) {
    struct fixture *fixture = fixture_build("ping");
    fixture->options.replay_speed = 2;
    fixture_add_capture(fixture, span_of("10 [0 a] \"A\"\n12 [0 a] \"B\"\n18 [0 a] \"C\"\n"));
    static const uint64_t seconds[] = {0, 1, 4, 6, 7, 10};
    struct schedule schedule = started(fixture, 0);
    for (size_t i = 0; i < COUNT_OF(seconds); i++, schedule_advance(&schedule, 1))
        assert_int_equal(schedule.due, seconds[i] * SECOND);
    fixture_free(fixture);
}

TEST(ramped_clients_join_in_steps_and_all_before_the_end) {
    struct fixture *fixture = fixture_parse("-c 7 --ramp-clients 2 --ramp-step 2 --duration 4");
    static const uint64_t seconds[] = {0, 0, 1, 1, 2, 2, 3};
    for (size_t client = 0; client < COUNT_OF(seconds); client++)
        assert_int_equal(schedule_client_start(&fixture->options, client), seconds[client] * SECOND);
    fixture_free(fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_take_every_turn_once_between_them),
        cmocka_unit_test(even_arrivals_interleave_across_uneven_threads),
        cmocka_unit_test(the_rate_counts_requests_and_does_not_drift),
        cmocka_unit_test(a_ramp_moves_the_rate_in_a_straight_line_and_then_holds_it),
        cmocka_unit_test(poisson_gaps_are_exponential_at_the_threads_share_of_the_rate),
        cmocka_unit_test(a_replay_keeps_its_timing_and_leaves_an_average_gap_between_passes),
        cmocka_unit_test(ramped_clients_join_in_steps_and_all_before_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
