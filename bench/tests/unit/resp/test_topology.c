#include "resp/topology.h"
#include "unit.h"

static uint16_t slot(const char *key) { return slot_of(span_of(key)); }

/* CRC-16/XMODEM by its definition, a bit at a time. */
static unsigned untagged_slot(struct span key) {
    unsigned crc = 0;
    for (size_t i = 0; i < key.length; i++) {
        crc ^= (unsigned)(unsigned char)key.bytes[i] << 8;
        for (int bit = 0; bit < 8; bit++) crc = (crc << 1 ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
    }
    return crc % SLOT_COUNT;
}

TEST(the_checksum_is_that_of_the_cluster_specification) {
    assert_int_equal(slot("123456789"), 0x31c3);
    assert_int_equal(slot("somekey"), 11058);
    assert_int_equal(slot("foo{hash_tag}"), 2515);
    for (unsigned pair = 0; pair <= 0xffff; pair++) {
        const char key[] = {(char)(pair >> 8), (char)pair};
        assert_int_equal(slot_of((struct span){key, 2}), untagged_slot((struct span){key, 2}));
    }
}

TEST(only_the_first_braces_make_a_tag_and_only_if_they_hold_something) {
    static const char *const cases[][2] = {{"{user1000}.following", "user1000"},
                                           {"foo{}{bar}", "foo{}{bar}"},
                                           {"foo{{bar}}zap", "{bar"},
                                           {"foo{bar}{zap}", "bar"},
                                           {"}a{b", "}a{b"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(slot(cases[i][0]), untagged_slot(span_of(cases[i][1])));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_checksum_is_that_of_the_cluster_specification),
        cmocka_unit_test(only_the_first_braces_make_a_tag_and_only_if_they_hold_something),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
