#include <fcntl.h>
#include <unistd.h>

#include "run/driver.h"
#include "unit.h"

TEST(instructions_are_taken_a_whole_line_at_a_time) {
    struct driver driver = {0};
    struct instruction instruction;
    struct failure failure;
    buffer_printf(&driver.pending, "go for 250ms at 1\r\nnext\ngo");
    assert_true(driver_take(&driver, &instruction, &failure));
    assert_true(!instruction.ends_test && instruction.duration == 250 * MILLISECOND && instruction.start == 0);
    assert_true(driver_take(&driver, &instruction, &failure) && instruction.ends_test);
    assert_false(driver_has_line(&driver));
    buffer_free(&driver.pending);
}

TEST(anything_else_is_refused) {
    static const char *const lines[] = {"", "stop", "go for", "go for 0", "go at 1e300", "go by 1", "next for 1"};
    struct driver driver = {0};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct instruction instruction;
        struct failure failure;
        buffer_printf(&driver.pending, "%s\n", lines[i]);
        assert_false(driver_take(&driver, &instruction, &failure));
        assert_contains(failure.text, "--driven: expected");
    }
    buffer_free(&driver.pending);
}

TEST(input_that_has_nothing_yet_is_not_closed) {
    int ends[2];
    struct driver driver = {0};
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    driver_read(&driver);
    assert_false(driver.closed);
    close(ends[1]);
    driver_read(&driver);
    assert_true(driver.closed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_are_taken_a_whole_line_at_a_time),
        cmocka_unit_test(anything_else_is_refused),
        cmocka_unit_test(input_that_has_nothing_yet_is_not_closed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
