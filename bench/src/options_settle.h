/* Refuses flags that contradict each other, and fills in the defaults that depend on other flags. */
#pragma once

#include "options.h"

bool options_settle(struct options *options, struct failure *failure);
