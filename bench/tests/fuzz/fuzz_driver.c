/* Any line of the driven mode is refused with a reason, or gives a burst of a length that is allowed. */
#include "base/limit.h"
#include "require.h"
#include "run/driver.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    struct driver driver = {0};
    buffer_append(&driver.pending, bytes, length);
    while (driver_has_line(&driver)) {
        struct failure failure = {0};
        struct instruction instruction;
        bool taken = driver_take(&driver, &instruction, &failure);
        REQUIRE(taken != failure_is_set(&failure));
        if (taken && instruction.duration != NEVER)
            REQUIRE(instruction.duration >= MILLISECOND && clock_seconds(instruction.duration) <= LIMIT_SECONDS);
    }
    buffer_free(&driver.pending);
    return 0;
}
