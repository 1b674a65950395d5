/* When each of a thread's jobs is due under --rps or --replay-speed. The times depend on nothing that the
 * server does, which is what keeps a stall from hiding its own latency. */
#pragma once

#include "workload/workload.h"

struct schedule {
    const struct test *test;
    const struct options *options;
    struct share share;
    struct random random;
    uint64_t taken;
    double position; /* of the next job, among all threads' jobs */
    uint64_t due;    /* of the next job, from the start; NEVER without pacing */
};

void schedule_init(struct schedule *schedule, const struct test *test, const struct options *options,
                   struct share share, struct random random);
/* Goes back to time zero. Random gaps do not repeat. */
void schedule_restart(struct schedule *schedule);
void schedule_advance(struct schedule *schedule, uint64_t jobs);
/* Of any turn, from the start, where arrivals are not random. */
uint64_t schedule_due(const struct schedule *schedule, uint64_t turn);

/* When a client joins under --ramp-clients, from the start. */
uint64_t schedule_client_start(const struct options *options, uint64_t client);
