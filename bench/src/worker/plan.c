#include "worker/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"
#include "delivery/subscriber.h"
#include "request/client.h"
#include "resp/cluster.h"
#include "resp/primary.h"
#include "workload/capture.h"
#include "workload/fill.h"

static double memory_allowed(void) {
    double bytes = (double)memory_budget();
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) == 0 && (double)limit.rlim_cur < bytes ? (double)limit.rlim_cur : bytes;
}

static uint64_t most_own_clients(const struct options *options) {
    return options->clients / options->parts + (options->parts > 1) * options->threads;
}

static bool check_memory(const struct plan *plan, struct failure *failure) {
    const struct options *options = &plan->options;
    for (size_t i = 0; i < plan->workload.test_count; i++) {
        const struct test *test = &plan->workload.tests[i];
        double job =
            (double)(test->largest_job + active_job_size(test)) + test->requests_per_job * 2 * sizeof(struct request);
        double needed = job * (double)most_own_clients(options) * (double)options->pipeline, allowed = memory_allowed();
        double subscriber = (double)(sizeof(struct subscriber) + options->clients * sizeof(uint32_t));
        if (subscriber * (double)test->channels.subscribers / (double)options->parts > allowed)
            return FAIL(failure, "the subscribers would take over %.1f GB, the most here; use fewer, or lower -c",
                        allowed / 1e9);
        if (needed > allowed)
            return FAIL(failure,
                        "the requests in flight would take %.1f GB, and %.1f GB is the most here; lower -c, -P or -d",
                        needed / 1e9, allowed / 1e9);
    }
    return true;
}

static bool allow_files(const struct options *options, size_t nodes, struct failure *failure) {
    const struct delivery_options *delivery = &options->delivery;
    uint64_t subscribers = delivery->subscribers > delivery->consumers ? delivery->subscribers : delivery->consumers;
    if (!subscribers && delivery->channels > 1) subscribers = delivery->channels;
    uint64_t needed = most_own_clients(options) * nodes + subscribers / options->parts + 5 * options->threads + 16;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return true;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    if (needed <= limit.rlim_max) return true;
    if (subscribers)
        return FAIL(failure,
                    "the clients and subscribers need %" PRIu64 " open files and the limit is %" PRIu64
                    "; use fewer, or raise `ulimit -Hn`",
                    needed, (uint64_t)limit.rlim_max);
    return FAIL(failure,
                "-c %" PRIu64 " needs %" PRIu64 " open files and the limit is %" PRIu64
                "; lower -c, or raise `ulimit -Hn`",
                options->clients, needed, (uint64_t)limit.rlim_max);
}

/* Each thread sends its own share of the schedule. One without a client would pass its wait for one off as
 * the server's latency. */
static bool check_ramp(const struct options *options, struct failure *failure) {
    uint64_t threads = options->threads * options->parts;
    if (!options_paced(options) || !options->ramp_clients || options->ramp_clients >= threads) return true;
    return FAIL(failure, "at a set rate every thread needs a client from the start; raise --ramp-clients to %" PRIu64,
                threads);
}

/* A retry goes out behind later requests, so it must not depend on its place among them. */
static bool check_retries(const struct plan *plan, struct failure *failure) {
    for (size_t i = 0; plan->options.retry.most && i < plan->workload.test_count; i++) {
        const struct test *test = &plan->workload.tests[i];
        bool ordered = test->has_sequences || test->replays || test->has_blocking_reads || test->numbers_writes ||
                       test->channels.subscribers;
        for (size_t j = 0; j < test->commands.count; j++) ordered |= strcmp(test->commands.names[j], "MULTI") == 0;
        if (ordered)
            return FAIL(failure, "only single commands can be retried, not transactions, sequences, replays, blocking "
                                 "reads or numbered messages; drop --retries (in memtier's flags, --retry-on-error)");
    }
    return true;
}

/* The parts of a load receive each other's messages, so they need one mark and one clock. */
static struct stamping choose_stamping(const struct options *options) {
    if (options->parts == 1)
        return (struct stamping){0, 2 + 2 * ((uint32_t)getpid() % ((1U << (STAMP_MARK_BITS - 1)) - 1))};
    uint64_t ahead = (uint64_t)(int64_t)(options->delivery.clock_ahead * (double)SECOND);
    return (struct stamping){clock_read(CLOCK_REALTIME) - clock_now() - ahead, 0};
}

bool plan_prepare(struct plan *plan, struct failure *failure) {
    const struct options *options = &plan->options;
    if (!check_ramp(options, failure)) return false;
    if (!workload_build(&plan->workload, options, failure) || !check_retries(plan, failure)) return false;
    if (options->replay && !options->fill && !capture_settle_clients(plan->workload.tests, &plan->options, failure))
        return false;
    if (!allow_files(options, 1, failure) || (options->fill && !fill_build(&plan->workload, &plan->options, failure)) ||
        !check_memory(plan, failure) || !tls_init(&plan->tls, options, failure))
        return false;
    plan->options.reconnect |= workload_numbers_writes(&plan->workload); /* outliving a fault is its purpose */
    plan->stamping = choose_stamping(options);
    session_setup_init(&plan->first_setup, SETUP_FIRST, options, &plan->workload);
    session_setup_init(&plan->later_setup, SETUP_AGAIN, options, &plan->workload);
    return true;
}

bool plan_locate(struct plan *plan, struct failure *failure) {
    const struct options *options = &plan->options;
    struct topology *topology = &plan->topology;
    if (!topology_init(topology, options, failure)) return false;
    if (!options->cluster && !options->sentinel.count) return true;
    uint64_t timeout =
        options->connect_timeout && options->connect_timeout < 600 * SECOND ? options->connect_timeout : 600 * SECOND;
    plan->inquiry = options->cluster ? &cluster_inquiry : &sentinel_inquiry;
    if (!discovery_wait(plan->inquiry, topology, &plan->tls, timeout, failure)) return false;
    if (!options->cluster) return true;
    for (size_t slot = 0; options->replica_reads == REPLICAS_ONLY && slot < SLOT_COUNT; slot++) {
        const struct node *owner = &topology->nodes[topology->owner[slot]];
        if (!owner->replica_count)
            return FAIL(failure, "%s lists no replica; add one, or use --rfr prefer", owner->name);
    }
    plan->tags = cluster_find_tags(topology, &plan->tag_count);
    if (options->fill) fill_spread(&plan->workload, plan->tag_count);
    size_t serving = 0;
    for (size_t i = 0; i < topology->count; i++) serving += topology->nodes[i].serves;
    return allow_files(options, serving, failure);
}

void plan_free(struct plan *plan) {
    free(plan->tags);
    topology_free(&plan->topology);
    buffer_free(&plan->first_setup.bytes);
    buffer_free(&plan->later_setup.bytes);
    tls_free(&plan->tls);
    workload_free(&plan->workload);
    options_free(&plan->options);
}
