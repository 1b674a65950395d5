/* --verify: reads the keys that a workload's SETs write from a data set, and compares their values with the rows. */
#pragma once

#include "worker/plan.h"

/* Whether the workload says which value each of its keys must have. */
bool verification_check(const struct plan *plan, struct failure *failure);
/* Prints what it finds. Fails if a key is missing or differs. */
bool verification_run(const struct plan *plan, struct failure *failure);
