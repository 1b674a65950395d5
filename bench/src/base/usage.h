/* How much the calling thread has run, and how long it has waited for a core. */
#pragma once

#include <stdint.h>

struct usage {
    uint64_t preemptions; /* times that another thread took the core from it */
    uint64_t ran, waited; /* `waited` stays 0 on a kernel without scheduler statistics */
};

struct usage usage_read(void);
