/* Any data set is refused with a reason, or gives well-formed requests for its rows. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "fixture.h"
#include "job_check.h"
#include "require.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    static const char *const commands[] = {
        "--cluster set k:__field:a__:__float__ __field:a____vector:2__",
        "--rows-by-key set __key__ __field:b:base64__",
        "--maxdocs 2 set __field:a__ __field:b__ __expiry:c__",
    };
    int file = memfd_create("dataset", MFD_CLOEXEC);
    REQUIRE(file >= 0 && write(file, bytes, length) == (ssize_t)length);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        char line[128];
        snprintf(line, sizeof line, "--dataset /proc/self/fd/%d %s", file, commands[i]);
        struct fixture *fixture = fixture_build(line);
        for (size_t row = 0; !failure_is_set(&fixture->failure) && row < fixture->workload.dataset.rows; row++) {
            const struct job *job = fixture->workload.tests->jobs;
            uint64_t numbers[8];
            struct buffer words = {0};
            job_draw(job, &fixture->source, row, 0, &(struct job_position){0}, numbers);
            job_check(job, fixture->source.values, numbers, &words);
            buffer_free(&words);
        }
        fixture_free(fixture);
    }
    close(file);
    return 0;
}
