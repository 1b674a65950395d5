/* All that a run needs and that does not change during it. Threads only read it. */
#pragma once

#include <stdio.h>

#include "resp/discovery.h"

struct plan {
    struct options options;
    struct workload workload;
    struct tls tls;
    struct session_setup first_setup, later_setup;
    struct topology topology;
    const struct inquiry *inquiry; /* NULL where the address never changes */
    FILE *failure_log;             /* its opener closes it */
    uint32_t *tags;
    size_t tag_count;
    struct stamping stamping; /* the mark is the measurement's; a warm-up sets its lowest bit */
};

/* From parsed options, without the network: a failure here is bad usage. */
bool plan_prepare(struct plan *plan, struct failure *failure);
/* Finds the servers. */
bool plan_locate(struct plan *plan, struct failure *failure);
/* Safe at any stage, for a plan that started zeroed. */
void plan_free(struct plan *plan);
