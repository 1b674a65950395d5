#include "options/parse.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/memory.h"

bool parse_digits(struct span text, uint64_t *value) {
    *value = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned digit = (unsigned char)text.bytes[i] - (unsigned)'0';
        if (digit > 9 || *value > (UINT64_MAX - digit) / 10) return false;
        *value = *value * 10 + digit;
    }
    return text.length > 0;
}

bool parse_count(const char *text, struct range allowed, uint64_t *value, struct failure *failure) {
    if (parse_digits(span_of(text), value) && *value >= allowed.low && *value <= allowed.high) return true;
    return FAIL(failure, "expected a whole number from %" PRIu64 " to %" PRIu64 ", not '%.60s'", allowed.low,
                allowed.high, text);
}

bool parse_real(const char *text, double low, double high, double *value, struct failure *failure) {
    char *end;
    *value = strtod(text, &end);
    if (end != text && !*end && *value >= low && *value <= high) return true;
    return FAIL(failure, "expected a number from %.10g to %.10g, not '%.60s'", low, high, text);
}

bool parse_duration(const char *text, double low, double high, uint64_t *value, struct failure *failure) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"s", 1}, {"ms", 1e-3}, {"m", 60}, {"h", 3600}};
    char *unit;
    double number = strtod(text, &unit);
    for (size_t i = 0; unit != text && i < COUNT_OF(units); i++) {
        double seconds = number * units[i].seconds;
        if (strcasecmp(unit, units[i].name) == 0 && seconds >= low && seconds <= high) {
            *value = (uint64_t)llround(seconds * (double)SECOND);
            return true;
        }
    }
    return FAIL(failure, "expected seconds from %.10g to %.10g, written as 1.5, 250ms, 30s or 2m, not '%.60s'", low,
                high, text);
}

/* Cuts `text` at the first `separator` and returns what follows it; its bytes are NULL if there is none. */
static struct span cut(struct span *text, char separator) {
    const char *at = memchr(text->bytes, separator, text->length);
    if (!at) return (struct span){0};
    struct span rest = {at + 1, text->length - (size_t)(at + 1 - text->bytes)};
    text->length = (size_t)(at - text->bytes);
    return rest;
}

bool parse_range(struct span text, struct range allowed, struct range *range, struct failure *failure) {
    struct span low = text, high = cut(&low, '-');
    if (parse_digits(low, &range->low) && parse_digits(high.bytes ? high : low, &range->high) &&
        allowed.low <= range->low && range->low <= range->high && range->high <= allowed.high)
        return true;
    return FAIL(failure, "expected a number or LOW-HIGH, from %" PRIu64 " to %" PRIu64 ", not '%.*s'", allowed.low,
                allowed.high, text.length < 60 ? (int)text.length : 60, text.bytes);
}

bool parse_sizes(const char *text, struct size_list *list, struct failure *failure) {
    list->count = 0;
    for (struct span rest = span_of(text); rest.bytes; list->count++) {
        if (list->count == LIMIT_SIZE_LIST) return FAIL(failure, "at most %d sizes", LIMIT_SIZE_LIST);
        struct span item = rest;
        rest = cut(&item, ',');
        struct span weight_text = cut(&item, ':');
        struct range *size = &list->sizes[list->count];
        if (!parse_range(item, (struct range){0, LIMIT_VALUE_BYTES}, size, failure)) return false;
        /* redis-benchmark takes 0 as 1. */
        size->low += size->low == 0;
        size->high += size->high == 0;
        uint64_t weight = 1;
        bool listed = rest.bytes || list->count;
        if (weight_text.bytes ? !parse_digits(weight_text, &weight) || weight == 0 : listed)
            return FAIL(failure, "each size of a list needs a weight above 0, as in 32:9,1024:1");
        list->weights[list->count] = (double)weight;
    }
    return true;
}

bool parse_choice(const char *text, const char *choices, int *index, struct failure *failure) {
    *index = 0;
    for (struct span rest = span_of(choices); rest.bytes; ++*index) {
        struct span choice = rest;
        rest = cut(&choice, '|');
        if (span_is(choice, text)) return true;
    }
    return FAIL(failure, "expected one of %s, not '%.60s'", choices, text);
}

bool parse_address(const char *text, struct span *host, uint64_t *port, struct failure *failure) {
    bool bracketed = *text == '[';
    *host = (struct span){text + bracketed, strcspn(text + bracketed, bracketed ? "]" : ":,/@ ")};
    const char *rest = host->bytes + host->length;
    bool closed = !bracketed || *rest == ']';
    rest += bracketed && closed;
    if (host->length && closed &&
        (!*rest || (*rest == ':' && parse_digits(span_of(rest + 1), port) && *port >= 1 && *port <= 65535)))
        return true;
    return FAIL(failure, "expected one HOST:PORT, as in 127.0.0.1:26379 or [::1]:26379");
}
