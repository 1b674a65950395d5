#include "command/placeholder.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "command/content.h"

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
    {"__empty__", PLACEHOLDER_EMPTY, 0},       {"__vector:", PLACEHOLDER_VECTOR, 0},
    {"__float__", PLACEHOLDER_FLOAT, 0},       {"__float:", PLACEHOLDER_FLOAT, 0},
    {"__field:", PLACEHOLDER_FIELD, 0},        {"__expiry:", PLACEHOLDER_EXPIRY, 0},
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

static bool take_float(char **at, uint64_t *units) {
    const char *start = *at;
    long double number = strtold(start, at);
    if (*at == start || !(fabsl(number) <= LIMIT_FLOAT)) return false;
    *units = FLOAT_ZERO + (uint64_t)llroundl(number * FLOAT_UNITS);
    return true;
}

static bool read_float_range(struct span parameter, struct range *range) {
    char text[64], *at = text;
    if (parameter.length >= sizeof text) return false;
    snprintf(text, sizeof text, "%.*s", (int)parameter.length, parameter.bytes);
    if (!take_float(&at, &range->low) || *at != '-') return false;
    at++;
    return take_float(&at, &range->high) && at == text + parameter.length && range->low <= range->high;
}

static bool read_parameter(struct placeholder *placeholder, struct span parameter, struct failure *failure) {
    struct range *range = &placeholder->range;
    switch (placeholder->kind) {
    case PLACEHOLDER_INT:
        return parse_range(parameter, (struct range){0, LIMIT_KEY_NUMBER}, range, failure) ||
               FAIL_IN(failure, "__int:LOW-HIGH__");
    case PLACEHOLDER_FLOAT:
        return read_float_range(parameter, range) ||
               FAIL(failure, "__float:LOW-HIGH__: expected two numbers within 9e9 of zero, the lower first, as in "
                             "__float:-1.5-1.5__");
    case PLACEHOLDER_VECTOR:
        return (parse_digits(parameter, &range->low) && range->low && range->low <= LIMIT_DIMENSIONS) ||
               FAIL(failure, "__vector:N__: expected 1 to %d dimensions, as in __vector:768__", LIMIT_DIMENSIONS);
    default:
        placeholder->name = parameter;
        return parameter.length || FAIL(failure, "expected a column's name and two underscores, as in __field:title__");
    }
}

bool placeholder_take(struct span *rest, struct placeholder *placeholder, struct failure *failure) {
    const struct spelling *spelling = spelling_at(rest->bytes, rest->length);
    size_t length = spelling ? strlen(spelling->text) : 1;
    *placeholder = (struct placeholder){.kind = spelling ? spelling->kind : PLACEHOLDER_TEXT,
                                        .index = spelling ? spelling->index : 0};
    while (!spelling && length < rest->length && !spelling_at(rest->bytes + length, rest->length - length)) length++;

    if (spelling && spelling->text[length - 1] == ':') {
        const char *from = rest->bytes + length, *to = memmem(from, rest->length - length, "__", 2);
        struct span parameter = {from, to ? (size_t)(to - from) : 0};
        if (!read_parameter(placeholder, parameter, failure)) return false;
        length += parameter.length + 2;
    } else if (placeholder->kind == PLACEHOLDER_FLOAT) {
        placeholder->range = (struct range){FLOAT_ZERO, FLOAT_ZERO + FLOAT_UNITS};
    }
    placeholder->text = (struct span){rest->bytes, length};
    *rest = (struct span){rest->bytes + length, rest->length - length};
    return true;
}
