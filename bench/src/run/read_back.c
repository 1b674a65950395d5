#include "run/read_back.h"

#include <poll.h>
#include <stdlib.h>

#include "base/memory.h"
#include "resp/key_check.h"
#include "resp/primary.h"

#define LONGEST_SILENCE (2 * SECOND)

enum { BATCH = 2048, PAUSE_MS = 100, REPLICA_HOPS = 4 };

struct reader {
    const struct worker_pool *pool;
    struct losses *losses;
    int signals;
    uint64_t timeout, keys_read;
    struct topology topology;
    struct key_check check;
    struct checked_key keys[BATCH];
    const struct acknowledged_range *ranges[BATCH]; /* of each key */
    size_t count;
};

static bool is_interrupted(const struct reader *reader, int wait_ms) {
    return poll(&(struct pollfd){.fd = reader->signals, .events = POLLIN}, 1, wait_ms) > 0;
}

static bool ask_batch(struct reader *reader, struct failure *failure) {
    if (is_interrupted(reader, 0)) return FAIL(failure, "interrupted");
    if (!key_check_run(&reader->check, reader->keys, reader->count, failure)) return false;
    for (size_t i = 0; i < reader->count; i++)
        if (!reader->keys[i].exists)
            losses_add(reader->losses, (struct loss_period){reader->ranges[i]->earliest, reader->ranges[i]->latest, 1});
    reader->keys_read += reader->count;
    reader->count = 0;
    return true;
}

static bool read_thread(struct reader *reader, const struct load *load, struct failure *failure) {
    const struct ledger *ledger = &load->receiver.ledger;
    for (size_t i = 0; i < ledger->count; i++) {
        const struct acknowledged_range *range = &ledger->ranges[i];
        for (uint64_t serial = range->first; serial < range->first + range->count; serial++) {
            job_name_write(load->sender.test->jobs, &load->sender.source, serial, &reader->keys[reader->count].name);
            reader->ranges[reader->count++] = range;
            if (reader->count == BATCH && !ask_batch(reader, failure)) return false;
        }
    }
    return ask_batch(reader, failure);
}

/* A server that will not tell its role, as behind a proxy or an ACL, is taken for the primary. */
static bool leaves_replica(struct reader *reader) {
    struct topology *topology = &reader->topology;
    struct failure ignored;
    uint64_t before = topology->primary_moves;
    if (!topology->options->cluster)
        discovery_wait(&role_inquiry, topology, &reader->pool->plan->tls, reader->timeout, &ignored);
    return topology->primary_moves != before;
}

static bool find_primaries(struct reader *reader, struct failure *failure) {
    const struct plan *plan = reader->pool->plan;
    if (plan->inquiry && !discovery_wait(plan->inquiry, &reader->topology, &plan->tls, reader->timeout, failure))
        return false;
    /* For about a second after the promotion, Sentinel still names the old primary, which has every write. */
    if (plan->options.sentinel.count &&
        discovery_wait(&pending_failover_inquiry, &reader->topology, &plan->tls, reader->timeout, failure))
        return FAIL(failure, "Sentinel is in the middle of a failover");
    for (int hops = 0; leaves_replica(reader); hops++)
        if (hops == REPLICA_HOPS) return FAIL(failure, "every server names another as its primary");
    return true;
}

/* Always from the first write: a server that went away meanwhile may have lost what it had already shown. */
static bool read_all(struct reader *reader, struct failure *failure) {
    reader->count = reader->keys_read = reader->losses->lost = reader->losses->period_count = 0;
    if (!find_primaries(reader, failure)) return false;
    key_check_init(&reader->check, &reader->topology, &reader->pool->plan->tls, reader->timeout);
    bool fine = true;
    for (size_t i = 0; fine && i < reader->pool->count; i++)
        fine = read_thread(reader, &reader->pool->workers[i]->load, failure);
    key_check_free(&reader->check);
    return fine && (!leaves_replica(reader) || FAIL(failure, "the primary changed meanwhile"));
}

static void read_until(struct reader *reader, uint64_t patience) {
    struct failure cause;
    uint64_t furthest = 0, deadline = clock_now() + patience;
    while (!read_all(reader, &cause)) {
        if (reader->keys_read > furthest) {
            furthest = reader->keys_read;
            deadline = clock_now() + patience;
        }
        if (clock_now() < deadline && !is_interrupted(reader, PAUSE_MS)) continue;
        reader->losses->unknown = cause;
        return;
    }
}

void read_back(const struct worker_pool *pool, int signals, bool patient, struct losses *losses) {
    const struct options *options = &pool->plan->options;
    for (size_t i = 0; i < pool->count; i++) {
        const struct load *load = &pool->workers[i]->load;
        const struct ledger *ledger = &load->receiver.ledger;
        losses->acknowledged += ledger->acknowledged;
        losses->refused += ledger->refused;
        losses->indeterminate += load->sender.passes[0] - ledger->acknowledged - ledger->refused;
    }
    if (!losses->acknowledged) return;
    struct reader *reader = memory_new(1, sizeof *reader);
    reader->pool = pool;
    reader->losses = losses;
    reader->signals = signals;
    reader->timeout = clock_earlier(LONGEST_SILENCE, options->read_back_timeout);
    /* A worker's, since it knows of nodes that have come since the start. */
    topology_copy(&reader->topology, &pool->workers[0]->topology);
    read_until(reader, patient ? options->read_back_timeout : 0);
    topology_free(&reader->topology);
    for (size_t i = 0; i < BATCH; i++) buffer_free(&reader->keys[i].name);
    free(reader);
}
