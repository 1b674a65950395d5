/* The values that flags take. Each failure says what was expected; the caller adds the flag's name. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/limit.h"

struct range {
    uint64_t low, high;
};

/* One size, a range of sizes, or a weighted list of either. */
struct size_list {
    size_t count;
    struct range sizes[LIMIT_SIZE_LIST];
    double weights[LIMIT_SIZE_LIST];
};

/* Digits only. */
bool parse_digits(struct span text, uint64_t *value);
bool parse_count(const char *text, struct range allowed, uint64_t *value, struct failure *failure);
bool parse_real(const char *text, double low, double high, double *value, struct failure *failure);
/* "1.5", "1.5s", "250ms", "2m" or "1h", to nanoseconds. */
bool parse_duration(const char *text, double low, double high, uint64_t *value, struct failure *failure);
/* "7" or "7-9". */
bool parse_range(struct span text, struct range allowed, struct range *range, struct failure *failure);
/* "32", "100-1000" or "32:9,1024:1". */
bool parse_sizes(const char *text, struct size_list *list, struct failure *failure);
/* "host", "host:26379" or "[::1]:26379". Leaves `port` alone if there is none. */
bool parse_address(const char *text, struct span *host, uint64_t *port, struct failure *failure);
/* The index of `text` in a list such as "even|poisson". */
bool parse_choice(const char *text, const char *choices, int *index, struct failure *failure);
