/* Any capture is refused with a reason, or gives well-formed requests in the order of time. */
#include "fixture.h"
#include "job_check.h"
#include "require.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    struct fixture *fixture = fixture_build(length % 2 ? "--cluster ping" : "ping");
    const struct test *test = fixture_add_capture(fixture, (struct span){(const char *)bytes, length});
    if (test) {
        job_check_test(test, &fixture->source);
        REQUIRE(test->period > 0 && test->period >= test->times[test->job_count - 1]);
        for (size_t i = 1; i < test->job_count; i++) REQUIRE(test->times[i] >= test->times[i - 1]);
        for (size_t i = 0; i < test->commands.count; i++)
            REQUIRE(!command_is_about_connection(span_of(test->commands.names[i])));
    } else {
        REQUIRE(failure_is_set(&fixture->failure));
    }
    fixture_free(fixture);
    return 0;
}
