/* Any bytes read the same wherever they are cut, and the same as by hiredis as far as both accept them. */
#include "reply_check.h"
#include "require.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    struct span stream = {(const char *)bytes, length};
    struct random random = {length};
    struct reading whole = reading_by_scanner(stream, NULL, 0), cut = reading_by_scanner(stream, &random, 12);
    struct reading reference = reading_by_hiredis(stream);
    REQUIRE(whole.count == cut.count && whole.problem == cut.problem && readings_agree(&whole, &cut));
    REQUIRE(readings_agree(&whole, &reference));
    REQUIRE(whole.count >= reference.count || whole.problem);
    reading_free(&whole);
    reading_free(&cut);
    reading_free(&reference);
    return 0;
}
