/* Any capture is refused with a reason, or gives well-formed requests in the order of time. */
#include "fixture.h"
#include "job_check.h"
#include "require.h"

static void check_recording(const struct test *test) {
    const struct recording *recording = &test->recording;
    REQUIRE(recording->period > 0 && recording->period >= recording->times[recording->count - 1]);
    for (size_t i = 0; i < recording->count; i++) {
        struct buffer words = {0};
        job_check_entry(test, i, i % 3, i % 2, &words);
        buffer_free(&words);
        REQUIRE(i == 0 || recording->times[i] >= recording->times[i - 1]);
    }
    size_t reached = 0;
    for (size_t connection = 0; connection < recording->connections; connection++)
        for (uint32_t at = recording->firsts[connection]; reached++, recording->entries[at].next > at;)
            at = recording->entries[at].next;
    REQUIRE(reached == recording->count);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    struct fixture *fixture = fixture_build(length % 2 ? "--cluster ping" : "--check ping");
    if (length % 3 == 0) fixture->options.replay_spread = 1000;
    const struct test *test = fixture_add_capture(fixture, (struct span){(const char *)bytes, length});
    if (test) {
        struct buffer needs = {0};
        FILE *nowhere = fopen("/dev/null", "we");
        REQUIRE(nowhere != NULL);
        needs_write(&test->needs, true, &needs, nowhere);
        fclose(nowhere);
        buffer_free(&needs);
        check_recording(test);
        for (size_t i = 0; i < test->commands.count; i++)
            REQUIRE(!command_is_about_connection(span_of(test->commands.names[i])));
    } else {
        REQUIRE(failure_is_set(&fixture->failure));
    }
    fixture_free(fixture);
    return 0;
}
