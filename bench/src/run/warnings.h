/* Reasons to doubt a result. docs/generator.md lists their names. */
#pragma once

#include "run/result.h"

void warnings_add(struct result *result);
