#include <stdlib.h>

#include "run/warnings.h"
#include "unit.h"

TEST(a_result_has_room_for_any_number_of_warnings) {
    static const struct plan plan;
    static const struct test test = {.names_one_key = true, .recording.skipped_lines = 3};
    struct result *result = memory_new(1, sizeof *result);
    result->plan = &plan;
    result->test = &test;
    for (int i = 0; i < 100; i++) warnings_add(result);
    assert_int_equal(result->warning_count, 200);
    assert_string_equal(result->warnings[0].name, "one_key");
    assert_contains(result->warnings[199].message, "3 lines");
    result_free(result);
    free(result);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_result_has_room_for_any_number_of_warnings)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
