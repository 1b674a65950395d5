/* An assertion for checks that both the unit tests and the fuzzers run: libFuzzer saves the input at an abort. */
#pragma once

_Noreturn void require_failed(const char *condition, const char *file, int line);

#define REQUIRE(condition) ((condition) ? (void)0 : require_failed(#condition, __FILE__, __LINE__))
