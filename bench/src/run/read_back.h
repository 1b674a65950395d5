/* Ends -t durability: asks whoever is primary now for every write that was acknowledged. */
#pragma once

#include "run/losses.h"
#include "run/worker_pool.h"

/* For a pool that is not busy. It blocks, and gives up once `signals` is readable. Unless `patient`, it tries once. */
void read_back(const struct worker_pool *pool, int signals, bool patient, struct losses *losses);
