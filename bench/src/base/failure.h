/* A failure is returned as text that names the cause and the remedy. Only main() prints it. */
#pragma once

#include <stdbool.h>

enum exit_status { EXIT_FINE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_INTERRUPTED = 130 };

struct failure {
    char text[768];
};

void failure_set(struct failure *failure, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Puts "CONTEXT: " before the text. */
void failure_locate(struct failure *failure, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For `return FAIL(...)` in functions that return success as a bool. */
#define FAIL(...) (failure_set(__VA_ARGS__), false)
#define FAIL_IN(...) (failure_locate(__VA_ARGS__), false)

static inline bool failure_is_set(const struct failure *failure) { return failure->text[0] != '\0'; }
