#include <math.h>

#include "base/json.h"
#include "unit.h"

TEST(text_is_escaped_and_only_valid_utf8_passes_through) {
    static const char *const cases[][2] = {
        {NULL, "null"},
        {"a,\"b\"\\", "\"a,\\\"b\\\"\\\\\""},
        {"\n\x1f\x7f", "\"\\u000a\\u001f\\u007f\""},
        {"\xc3\xa9\xe2\x82\xac\xf4\x8f\xbf\xbf", "\"\xc3\xa9\xe2\x82\xac\xf4\x8f\xbf\xbf\""},
        {"\xe2\x82", "\"\\u00e2\\u0082\""},                       /* cut short */
        {"\xc0\xaf", "\"\\u00c0\\u00af\""},                       /* overlong */
        {"\xed\xa0\x80", "\"\\u00ed\\u00a0\\u0080\""},            /* a surrogate */
        {"\xf4\x90\x80\x80", "\"\\u00f4\\u0090\\u0080\\u0080\""}, /* past U+10FFFF */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer out = {0};
        json_text(&out, NULL, cases[i][0]);
        assert_string_equal(out.bytes, cases[i][1]);
        buffer_free(&out);
    }
}

TEST(commas_fall_between_values_and_what_is_not_finite_is_null) {
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_text(&out, "\"", "[");
    json_open(&out, "list", '[');
    json_real(&out, NULL, 0.1);
    json_real(&out, NULL, NAN);
    json_real(&out, NULL, -INFINITY);
    json_count(&out, NULL, UINT64_MAX);
    json_close(&out, ']');
    json_bool(&out, "end", true);
    json_close(&out, '}');
    assert_string_equal(out.bytes, "{\"\\\"\":\"[\",\"list\":[0.1,null,null,18446744073709551615],\"end\":true}");
    buffer_free(&out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_escaped_and_only_valid_utf8_passes_through),
        cmocka_unit_test(commas_fall_between_values_and_what_is_not_finite_is_null),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
