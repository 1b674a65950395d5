#include "base/clock.h"
#include "run/losses.h"
#include "unit.h"

TEST(losses_that_are_close_in_time_make_one_period_in_whatever_order_they_come) {
    struct losses losses = {0};
    const uint64_t times[] = {5000, 160, 0, 80};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        losses_add(&losses, (struct loss_period){times[i] * MILLISECOND, times[i] * MILLISECOND, 2});
    const struct loss_period expected[] = {{0, 160 * MILLISECOND, 6}, {5 * SECOND, 5 * SECOND, 2}};
    assert_int_equal(losses.period_count, 2);
    assert_memory_equal(losses.periods, expected, sizeof expected);
}

TEST(too_many_periods_are_joined_and_no_write_is_dropped) {
    struct losses losses = {0};
    uint64_t writes = 0;
    for (uint64_t i = 0; i < 500; i++) losses_add(&losses, (struct loss_period){i * SECOND, i * SECOND, 1});
    for (size_t i = 0; i < losses.period_count; i++) writes += losses.periods[i].writes;
    assert_int_equal(losses.period_count, LOSS_PERIODS_KEPT);
    assert_int_equal(writes, 500);
    assert_int_equal(losses.lost, 500);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(losses_that_are_close_in_time_make_one_period_in_whatever_order_they_come),
        cmocka_unit_test(too_many_periods_are_joined_and_no_write_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
