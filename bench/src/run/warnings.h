/* Reasons to doubt a result. docs/generator.md lists their names. */
#pragma once

#include "run/result.h"

void warnings_add(struct result *result);

/* What to do about the error replies of a test or its warm-up. The text is static. */
const char *warnings_remedy_for_errors(const struct result *result);
