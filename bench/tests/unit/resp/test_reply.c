#include <inttypes.h>

#include "reply_check.h"
#include "unit.h"

/* The same replies twice: `rich` also has attributes and bulk errors, which hiredis cannot read. */
struct streams {
    struct random random;
    struct buffer plain, rich;
    bool in_attribute;
};

static uint64_t below(struct streams *streams, uint64_t bound) { return random_below(&streams->random, bound); }

static void put(struct streams *streams, struct span bytes) {
    buffer_append(&streams->rich, bytes.bytes, bytes.length);
    if (!streams->in_attribute) buffer_append(&streams->plain, bytes.bytes, bytes.length);
}

static void put_header(struct streams *streams, char type, uint64_t number) {
    char line[32];
    snprintf(line, sizeof line, "%c%" PRIu64 "\r\n", type, number);
    put(streams, span_of(line));
}

static struct buffer some_text(struct streams *streams, struct span alphabet) {
    static const size_t longest[] = {2, 12, 24, 24, REPLY_TEXT_SIZE + 10, 1200};
    struct buffer text = {0};
    buffer_append(&text, "", 0);
    for (size_t left = below(streams, longest[below(streams, COUNT_OF(longest))]); left; left--)
        buffer_append(&text, &alphabet.bytes[below(streams, alphabet.length)], 1);
    return text;
}

static void put_string(struct streams *streams) {
    static const char like_resp[] = "\r\n\r\n$*-1\0\xff";
    struct buffer text =
        some_text(streams, below(streams, 2) ? span_of("0123456789") : (struct span){like_resp, sizeof like_resp - 1});
    bool verbatim = below(streams, 8) == 0;
    put_header(streams, verbatim ? '=' : '$', text.length + (verbatim ? 4 : 0));
    put(streams, span_of(verbatim ? "txt:" : ""));
    put(streams, (struct span){text.bytes, text.length});
    put(streams, span_of("\r\n"));
    buffer_free(&text);
}

static void put_line(struct streams *streams, char type) {
    struct buffer text = some_text(streams, span_of("ERR OK$*1"));
    if (!streams->in_attribute) buffer_printf(&streams->plain, "%c%s\r\n", type, text.bytes);
    if (type == '-' && below(streams, 2)) buffer_printf(&streams->rich, "!%zu\r\n%s\r\n", text.length, text.bytes);
    else buffer_printf(&streams->rich, "%c%s\r\n", type, text.bytes);
    buffer_free(&text);
}

static void put_value(struct streams *streams, unsigned depth);

static void put_aggregate(struct streams *streams, char type, unsigned depth) {
    uint64_t count = below(streams, depth == 0 && below(streams, 8) == 0 ? 80 : 4);
    put_header(streams, type, count);
    for (uint64_t left = type == '%' || type == '|' ? 2 * count : count; left; left--) put_value(streams, depth + 1);
}

static void put_value(struct streams *streams, unsigned depth) {
    // clang-format off
    static const char *const scalars[] = {
        "+OK\r\n", "$-1\r\n", "*-1\r\n", "_\r\n", ":0\r\n", ":-9223372036854775808\r\n", ":9223372036854775807\r\n",
        ",1.5e3\r\n", ",-inf\r\n", "#t\r\n", "#f\r\n", "(123456789012345678901234567890\r\n",
        "$20\r\n18446744073709551615\r\n", "$20\r\n18446744073709551617\r\n"};
    // clang-format on
    while (depth < 4 && below(streams, 12) == 0) {
        bool was = streams->in_attribute;
        streams->in_attribute = true;
        put_aggregate(streams, '|', depth + 1);
        streams->in_attribute = was;
    }
    uint64_t choice = below(streams, depth < 4 ? 10 : 7);
    if (choice < 3) put_string(streams);
    else if (choice < 6) put(streams, span_of(scalars[below(streams, COUNT_OF(scalars))]));
    else if (choice < 7) put_line(streams, "+-"[below(streams, 2)]);
    else put_aggregate(streams, "**%~>"[below(streams, depth ? 4 : 5)], depth);
}

static struct span span_in(const struct buffer *buffer) { return (struct span){buffer->bytes, buffer->length}; }

TEST(the_scanner_equals_hiredis_wherever_the_stream_is_cut) {
    enum { REPLIES = 8 };
    static const size_t longest[] = {1, 5, 60, 100000};
    for (uint64_t seed = 0; seed < 400; seed++) {
        struct streams streams = {.random = random_stream(seed, 0)};
        size_t rich_ends[REPLIES];
        for (size_t i = 0; i < REPLIES; i++) {
            put_value(&streams, 0);
            rich_ends[i] = streams.rich.length;
        }
        struct reading expected = reading_by_hiredis(span_in(&streams.plain));
        assert_int_equal(expected.count, REPLIES);
        for (size_t cut = 0; cut < COUNT_OF(longest); cut++) {
            struct reading plain = reading_by_scanner(span_in(&streams.plain), &streams.random, longest[cut]);
            struct reading rich = reading_by_scanner(span_in(&streams.rich), &streams.random, longest[cut]);
            bool same = plain.count == REPLIES && rich.count == REPLIES && readings_agree(&expected, &plain);
            for (size_t i = 0; same && i < REPLIES; i++)
                same = rich.replies[i].end == rich_ends[i] &&
                       replies_equal(&rich.replies[i].reply, &expected.replies[i].reply);
            if (!same) fail_msg("seed %" PRIu64 ", pieces of up to %zu bytes", seed, longest[cut]);
            reading_free(&plain);
            reading_free(&rich);
        }
        reading_free(&expected);
        buffer_free(&streams.plain);
        buffer_free(&streams.rich);
    }
}

TEST(the_shortcut_takes_whole_common_replies_and_no_part_of_one) {
    static const char *const replies[] = {"+OK\r\n", "$-1\r\n", "$1\r\nx\r\n", "$12\r\n\r\n3456789012\r\n"};
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        const char *start = replies[i], *end = start + strlen(start);
        enum reply_kind kind;
        assert_ptr_equal(reply_skip_common(start, end, &kind), end);
        while (end-- > start) assert_null(reply_skip_common(start, end, &kind));
    }
}

static const char *problem_of(const char *stream) {
    struct random random = {0};
    struct reading whole = reading_by_scanner(span_of(stream), NULL, 0);
    struct reading cut = reading_by_scanner(span_of(stream), &random, 3);
    assert_ptr_equal(whole.problem, cut.problem);
    reading_free(&whole);
    reading_free(&cut);
    return whole.problem ? whole.problem : "no problem";
}

TEST(malformed_replies_are_refused_with_the_reason) {
    static const char *const cases[][2] = {
        {"HTTP/1.1 400", "not RESP"},
        {"+OK\n", "CRLF"},
        {"$3\r\nabcd\r\n", "declared length"},
        {"*3\r\n:1\r\n$1\r\nab\n:1\r\n", "declared length"},
        {"$\r\n", "no number"},
        {"$03\r\nabc\r\n", "no number"},
        {":9223372036854775808\r\n", "no number"},
        {"$99999999999999999999999\r\n", "no number"},
        {"_x\r\n", "null with text"},
        {"$-2\r\n", "under 0"},
        {"*-2\r\n", "under 0"},
        {"|-1\r\n", "under 0"},
        {"!-1\r\n", "under 0"},
        {"$4294967296\r\n", "no problem"},
        {"$4294967297\r\n", "over 4 GiB"},
        {"*1073741824\r\n", "no problem"},
        {"*1073741825\r\n", "over 2^30"},
        {"%536870913\r\n", "over 2^30"},
        {"%9223372036854775807\r\n", "over 2^30"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) assert_contains(problem_of(cases[i][0]), cases[i][1]);
}

TEST(nesting_is_followed_to_the_limit_and_no_further) {
    struct buffer stream = {0};
    for (int i = 0; i < LIMIT_REPLY_DEPTH + 1; i++) buffer_printf(&stream, "*1\r\n");
    buffer_printf(&stream, ":1\r\n");
    assert_contains(problem_of(stream.bytes), "nested");
    struct reading reading = reading_by_scanner(span_of(stream.bytes + 4), NULL, 0);
    assert_int_equal(reading.count, 1);
    reading_free(&reading);
    buffer_free(&stream);
}

TEST(an_endless_line_is_refused) {
    struct buffer stream = {0};
    buffer_printf(&stream, "+%*s", (int)LIMIT_REPLY_LINE, "");
    assert_contains(problem_of(stream.bytes), "over 1 MiB");
    buffer_free(&stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_scanner_equals_hiredis_wherever_the_stream_is_cut),
        cmocka_unit_test(the_shortcut_takes_whole_common_replies_and_no_part_of_one),
        cmocka_unit_test(malformed_replies_are_refused_with_the_reason),
        cmocka_unit_test(nesting_is_followed_to_the_limit_and_no_further),
        cmocka_unit_test(an_endless_line_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
