#include "workload/placeholder.h"

#include <string.h>

#include "base/memory.h"

#define NTH(text, n) {"__rand_" text "__", PLACEHOLDER_RAND_NTH, n}
#define SHA(text, n) {"__sha" text "__", PLACEHOLDER_SHA, n}

// clang-format off
static const struct spelling {
    const char *text;
    enum placeholder_kind kind;
    unsigned index;
} spellings[] = {
    {"__rand_int__", PLACEHOLDER_RAND_INT, 0}, {"__key__", PLACEHOLDER_KEY, 0},
    {"__prefix__", PLACEHOLDER_PREFIX, 0},     {"__data__", PLACEHOLDER_DATA, 0},
    {"__ttl__", PLACEHOLDER_TTL, 0},           {"__int:", PLACEHOLDER_INT, 0},
    {"__cursor__", PLACEHOLDER_CURSOR, 0},     {"{tag}", PLACEHOLDER_TAG, 0},
    {"__empty__", PLACEHOLDER_EMPTY, 0},
    NTH("1st", 0), NTH("2nd", 1), NTH("3rd", 2), NTH("4th", 3), NTH("5th", 4),
    NTH("6th", 5), NTH("7th", 6), NTH("8th", 7), NTH("9th", 8),
    SHA("", 0), SHA("2", 1), SHA("3", 2), SHA("4", 3), SHA("5", 4), SHA("6", 5), SHA("7", 6), SHA("8", 7), SHA("9", 8),
};
// clang-format on

static const struct spelling *spelling_at(const char *at, size_t left) {
    if (*at != '_' && *at != '{') return NULL;
    for (const struct spelling *spelling = spellings; spelling < spellings + COUNT_OF(spellings); spelling++) {
        size_t length = strlen(spelling->text);
        if (length <= left && memcmp(at, spelling->text, length) == 0) return spelling;
    }
    return NULL;
}

bool placeholder_take(struct span *rest, struct placeholder *placeholder, struct failure *failure) {
    const struct spelling *spelling = spelling_at(rest->bytes, rest->length);
    size_t length = spelling ? strlen(spelling->text) : 1;
    *placeholder = (struct placeholder){.kind = spelling ? spelling->kind : PLACEHOLDER_TEXT,
                                        .index = spelling ? spelling->index : 0};
    while (!spelling && length < rest->length && !spelling_at(rest->bytes + length, rest->length - length)) length++;

    if (placeholder->kind == PLACEHOLDER_INT) {
        const char *from = rest->bytes + length, *to = memmem(from, rest->length - length, "__", 2);
        struct span range = {from, to ? (size_t)(to - from) : 0};
        if (!parse_range(range, (struct range){0, LIMIT_KEY_NUMBER}, &placeholder->range, failure))
            return FAIL_IN(failure, "__int:LOW-HIGH__");
        length += range.length + 2;
    }
    placeholder->text = (struct span){rest->bytes, length};
    *rest = (struct span){rest->bytes + length, rest->length - length};
    return true;
}
