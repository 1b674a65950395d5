/* Any command line is refused with a reason, or gives well-formed requests. */
#include "fixture.h"
#include "job_check.h"
#include "require.h"

/* Files and large values are left out: the first could be any file, and the second only takes time. */
static bool is_worth_building(const struct options *options) {
    for (size_t i = 0; i < options->values.sizes.count; i++)
        if (options->values.sizes.sizes[i].high > 2000) return false;
    return !options->help && !options->version && !options->replay && !options->script_count && !options->dataset &&
           !options->last_from_stdin;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    struct buffer line = {0};
    buffer_append(&line, bytes, length);
    struct fixture *fixture = fixture_parse(line.bytes);
    if (!failure_is_set(&fixture->failure) && is_worth_building(&fixture->options)) {
        bool built = fixture_add_workload(fixture);
        REQUIRE(built != failure_is_set(&fixture->failure));
        for (size_t i = 0; built && i < fixture->workload.test_count; i++)
            job_check_test(&fixture->workload.tests[i], &fixture->source);
    }
    fixture_free(fixture);
    buffer_free(&line);
    return 0;
}
