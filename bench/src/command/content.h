/* Writes random floats and vectors. Each is a function of one drawn number, so a redirect can write it again. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/limit.h"

/* A float is drawn as a whole number of billionths, counted from the lowest one allowed. */
#define FLOAT_UNITS 1000000000ULL
#define FLOAT_ZERO (LIMIT_FLOAT * FLOAT_UNITS)
enum { FLOAT_DECIMALS = 9, FLOAT_ROOM = 21 };

size_t content_float_length(uint64_t units);
/* These return the end of what they wrote. */
char *content_write_float(char *out, uint64_t units);
/* Little-endian float32 components, uniform from -1 to 1. */
char *content_write_vector(char *out, uint64_t seed, uint64_t bytes);
