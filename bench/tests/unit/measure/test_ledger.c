#include "base/random.h"
#include "measure/ledger.h"
#include "unit.h"

enum { WRITES = 600000, IN_FLIGHT = 50, APART = 200 * MICROSECOND };

TEST(two_minutes_of_replies_out_of_order_keep_every_number_and_time_in_few_ranges) {
    static uint64_t times[WRITES + IN_FLIGHT]; /* 0 where there was no acknowledgement */
    uint64_t waiting[IN_FLIGHT], kept = 0;
    struct ledger ledger = {0};
    struct random random = random_stream(1, 0);
    for (uint64_t i = 0; i < IN_FLIGHT; i++) waiting[i] = i;
    for (uint64_t next = IN_FLIGHT; next < WRITES; next++) {
        uint64_t *oldest = &waiting[(next + random_below(&random, 3)) % IN_FLIGHT];
        if (next % 1000) ledger_acknowledge(&ledger, *oldest, times[*oldest] = next * APART);
        *oldest = next;
    }
    assert_in_range(ledger.count, 1, 1 << 16);
    for (const struct acknowledged_range *range = ledger.ranges; range < ledger.ranges + ledger.count; range++) {
        assert_true(range == ledger.ranges || range->first >= range[-1].first + range[-1].count);
        assert_true(range->latest - range->earliest <= 128 * MILLISECOND);
        for (uint64_t i = 0; i < range->count; i++, kept++)
            assert_in_range(times[range->first + i], range->earliest, range->latest);
    }
    assert_int_equal(kept, WRITES - IN_FLIGHT - (WRITES - 1) / 1000);
    assert_int_equal(kept, ledger.acknowledged);
    ledger_free(&ledger);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_minutes_of_replies_out_of_order_keep_every_number_and_time_in_few_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
