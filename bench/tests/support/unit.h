/* cmocka, with what it needs before it, and the few macros that the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>
#undef test_free /* the name of one of our functions */

#include "base/memory.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_contains(text, part)                                                                                    \
    do {                                                                                                               \
        if (!strstr(text, part)) fail_msg("\"%s\" is not in \"%s\"", part, text);                                      \
    } while (0)
