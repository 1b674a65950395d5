/* Any --command is refused with a reason, or gives well-formed requests. */
#include "base/memory.h"
#include "fixture.h"
#include "job_check.h"
#include "require.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    static const char *const lines[] = {
        "--command x --script /dev/null",
        "--command x -r 1000 -d 1-120 --size-by-key --ttl 1-99 --cluster",
        "--command x -r 10 -d 9:1,10:1 --ttl 5 --cache-aside --cluster --key-pattern partitioned",
    };
    struct buffer command = {0};
    buffer_append(&command, bytes, length);
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct fixture *fixture = fixture_parse(lines[i]);
        fixture->options.commands[0].text = command.bytes;
        if (fixture_add_workload(fixture)) job_check_test(fixture->workload.tests, &fixture->source);
        else REQUIRE(failure_is_set(&fixture->failure));
        fixture_free(fixture);
    }
    buffer_free(&command);
    return 0;
}
