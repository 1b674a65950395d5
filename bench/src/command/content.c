#include "command/content.h"

#include <endian.h>
#include <string.h>

#include "base/random.h"

static uint64_t magnitude(uint64_t units) { return units < FLOAT_ZERO ? FLOAT_ZERO - units : units - FLOAT_ZERO; }

size_t content_float_length(uint64_t units) {
    size_t length = strlen("0.") + FLOAT_DECIMALS + (units < FLOAT_ZERO);
    for (uint64_t whole = magnitude(units) / FLOAT_UNITS; whole >= 10; whole /= 10) length++;
    return length;
}

char *content_write_float(char *out, uint64_t units) {
    char *end = out + content_float_length(units), *at = end;
    if (units < FLOAT_ZERO) *out++ = '-';
    for (uint64_t rest = magnitude(units); at > out; rest /= 10) {
        if (end - at == FLOAT_DECIMALS) *--at = '.';
        *--at = (char)('0' + rest % 10);
    }
    return end;
}

char *content_write_vector(char *out, uint64_t seed, uint64_t bytes) {
    struct random random = {seed};
    for (const char *end = out + bytes; out < end; out += sizeof(float)) {
        /* An odd multiple of 2^-24: exact in a float, and never zero, which has no direction. */
        float component = (float)((int32_t)(random_next(&random) >> 39 | 1) - (1 << 24)) * 0x1p-24F;
        uint32_t bits;
        memcpy(&bits, &component, sizeof bits);
        bits = htole32(bits);
        memcpy(out, &bits, sizeof bits);
    }
    return out;
}
