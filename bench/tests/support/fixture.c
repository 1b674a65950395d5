#include "fixture.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "options/command_line.h"
#include "require.h"
#include "workload/capture.h"

struct fixture *fixture_parse(const char *line) {
    struct fixture *fixture = memory_new(1, sizeof *fixture);
    if (!split_line(&fixture->split, line, &fixture->failure)) return fixture;
    size_t count = fixture->split.count;
    fixture->argv = memory_new(count + 2, sizeof *fixture->argv);
    for (size_t i = 0; i < count; i++) fixture->argv[i + 1] = fixture->split.storage[i];
    command_line_parse(&fixture->options, (int)count + 1, fixture->argv, &fixture->failure);
    return fixture;
}

bool fixture_add_workload(struct fixture *fixture) {
    static const uint32_t tags[] = {'a' | 'b' << 8 | 'c' << 16, 'x' | 'y' << 8 | 'z' << 16};
    fixture->source = (struct source){.keys = &fixture->workload.keys,
                                      .values = &fixture->workload.values,
                                      .random = random_stream(1, 0),
                                      .share = {0, 1, fixture->options.clients},
                                      .tags = tags,
                                      .tag_count = COUNT_OF(tags)};
    return workload_build(&fixture->workload, &fixture->options, &fixture->failure);
}

struct fixture *fixture_build(const char *line) {
    struct fixture *fixture = fixture_parse(line);
    if (!failure_is_set(&fixture->failure)) fixture_add_workload(fixture);
    return fixture;
}

const struct test *fixture_add_capture(struct fixture *fixture, struct span capture) {
    struct workload *workload = &fixture->workload;
    workload->tests = memory_extend(workload->tests, workload->test_count, sizeof *workload->tests);
    struct test *test = &workload->tests[workload->test_count++];
    struct template_context context = {
        .options = &fixture->options, .keys = &workload->keys, .values = &workload->values, .names = &test->commands};
    if (fixture->options.check) context.description = &test->description;
    int file = memfd_create("capture", 0);
    REQUIRE(pwrite(file, capture.bytes, capture.length, 0) == (ssize_t)capture.length);
    return capture_compile(test, context, file, &fixture->failure) ? test : NULL;
}

void fixture_free(struct fixture *fixture) {
    workload_free(&fixture->workload);
    options_free(&fixture->options);
    split_free(&fixture->split);
    free(fixture->argv);
    free(fixture);
}
