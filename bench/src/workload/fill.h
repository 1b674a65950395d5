/* --fill: one test that sets, once each, all the keys that a workload reads as strings. */
#pragma once

#include "workload/workload.h"

/* Replaces the tests of a built workload, and chooses how its jobs are sent. A workload that reads no strings
 * has the keys of its SETs filled. */
bool fill_build(struct workload *workload, struct options *options, struct failure *failure);
/* A key that can have any node's tag is set under each of them. */
void fill_spread(struct workload *workload, size_t tag_count);
