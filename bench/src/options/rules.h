/* Refuses flags that contradict each other, or that lack one which they need. */
#pragma once

#include "options/options.h"

bool rules_check(const struct options *options, struct failure *failure);
