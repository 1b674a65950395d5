#include "run/run.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/memory.h"
#include "run/driver.h"
#include "run/read_back.h"
#include "run/warnings.h"
#include "run/worker_pool.h"

struct run {
    const struct plan *plan;
    const struct options *options;
    const struct consumer *consumers;
    struct driver driver;
    struct worker_pool pool;
    struct result *result;
    int signals;
    bool interrupted, bad_instruction, output_broken;
    uint64_t errors, lost;
    bool losses_unknown;
    const char *remedy; /* for the first of the errors */
};

static bool must_stop(const struct run *run) { return run->interrupted || run->driver.closed || run->output_broken; }

static void publish(struct run *run, struct event event) {
    event.result = run->result;
    for (const struct consumer *consumer = run->consumers; consumer->consume; consumer++)
        run->output_broken |= !consumer->consume(consumer->state, &event);
}

enum { AT_ONCE = 0, FOREVER = -1 };

/* Sleeps until a worker, a signal or the driver has something. */
static void await_event(struct run *run, int timeout) {
    struct pollfd sources[] = {
        {.fd = run->pool.wakeup, .events = POLLIN},
        {.fd = run->interrupted ? -1 : run->signals, .events = POLLIN},
        {.fd = run->options->driven && !run->driver.closed ? STDIN_FILENO : -1, .events = POLLIN},
    };
    if (poll(sources, COUNT_OF(sources), timeout) <= 0) return;
    if (sources[1].revents) run->interrupted = true;
    if (sources[2].revents) driver_read(&run->driver);
}

/* Has the pool carry out an order, adds its slices to `tally`, and returns their length. Only a measured
 * window's slices are part of the result. */
static uint64_t execute_order(struct run *run, struct order order, struct tally *tally) {
    uint64_t window = 0, length;
    uint64_t unix_offset = clock_read(CLOCK_REALTIME) - clock_now();
    worker_pool_order(&run->pool, order);
    for (bool busy = true; busy;) {
        busy = worker_pool_is_busy(&run->pool);
        for (const struct slice *slice; (slice = worker_pool_next_slice(&run->pool, &length)); window += length) {
            /* If slices come faster than they can be written, this loop lasts as long as the load does. */
            if (busy) await_event(run, AT_ONCE);
            if (must_stop(run)) worker_pool_halt(&run->pool);
            for (int i = 0; i < COUNT_KINDS; i++) tally->counts[i] += slice->tally.counts[i];
            if (order.warms_up || run->options->idle) continue;
            result_add_slice(run->result, slice, length);
            double began = clock_seconds(unix_offset + atomic_load(&run->pool.origin) + window);
            publish(run, (struct event){EVENT_SLICE, .tally = &slice->tally, .slice = slice, .length = length,
                                        .began = began});
        }
        if (must_stop(run)) worker_pool_halt(&run->pool);
        if (busy) await_event(run, FOREVER);
    }
    run->errors += tally->counts[COUNT_ERRORS];
    return window;
}

static bool can_go_on(struct run *run) {
    return worker_pool_succeeded(&run->pool, &run->result->failure) && !must_stop(run);
}

/* Also reopens the connections that an earlier window left waiting. */
static bool connect_workers(struct run *run) {
    struct tally none = {0};
    execute_order(run, (struct order){.kind = ORDER_CONNECT}, &none);
    return can_go_on(run);
}

static bool prepare(struct run *run) {
    struct result *result = run->result;
    uint64_t began = clock_now();
    if (!connect_workers(run)) return false;
    result->setup.length = clock_now() - began;
    worker_pool_take_details(&run->pool, &result->setup.details);
    publish(run, (struct event){.kind = EVENT_START});
    if (!run->options->warmup) return true;
    struct order order = {.kind = ORDER_RUN, .warms_up = true, .duration = run->options->warmup};
    result->warmup.length = execute_order(run, order, &result->warmup.tally);
    bool fine = can_go_on(run) && connect_workers(run);
    worker_pool_take_details(&run->pool, &result->warmup.details);
    return fine;
}

static bool is_finished(const struct run *run) {
    uint64_t window = run->result->window, duration = run->options->duration;
    return window && (duration ? window >= duration : !worker_pool_has_jobs_left(&run->pool));
}

/* Returns whether the test can go on. */
static bool measure(struct run *run, struct instruction instruction) {
    struct result *result = run->result;
    uint64_t left = run->options->duration ? clock_between(result->window, run->options->duration) : NEVER, length = 0;
    struct order order = {.kind = ORDER_RUN,
                          .start = instruction.start,
                          .duration = instruction.duration < left ? instruction.duration : left,
                          .elapsed = result->window};
    struct tally burst = {0};
    double began = clock_seconds(clock_read(CLOCK_REALTIME));
    if (!is_finished(run)) {
        uint64_t ordered = clock_now();
        if (result->window && !connect_workers(run)) return false;
        length = execute_order(run, order, &burst);
        began += clock_seconds(clock_between(ordered, atomic_load(&run->pool.origin)));
        if (order.elapsed == 0) result->began = began;
    }
    if (!can_go_on(run)) return false;
    if (run->options->driven)
        publish(run, (struct event){EVENT_DONE, .tally = &burst, .length = length, .began = began,
                                    .finished = is_finished(run)});
    return true;
}

static void follow_driver(struct run *run) {
    publish(run, (struct event){.kind = EVENT_READY});
    for (struct instruction instruction;;) {
        while (!must_stop(run) && !driver_has_line(&run->driver) && !worker_pool_is_busy(&run->pool))
            await_event(run, FOREVER);
        if (must_stop(run)) return;
        run->bad_instruction = !driver_take(&run->driver, &instruction, &run->result->failure);
        if (run->bad_instruction || instruction.ends_test || !measure(run, instruction)) return;
    }
}

/* A test that a signal has ended is still read back. A second signal ends that too. */
static void count_losses(struct run *run) {
    struct losses *losses = &run->result->losses;
    struct signalfd_siginfo taken;
    run->interrupted |= read(run->signals, &taken, sizeof taken) > 0;
    read_back(&run->pool, run->signals, !run->interrupted, losses);
    run->interrupted |= read(run->signals, &taken, sizeof taken) > 0;
    if (failure_is_set(&losses->unknown)) run->losses_unknown = true;
    else run->lost += losses->lost;
}

static void conclude(struct run *run) {
    struct result *result = run->result;
    const uint64_t *counts = result->total.counts;
    const char *address = run->plan->topology.nodes[0].name;
    worker_pool_take_details(&run->pool, &result->details);
    if (result->test->numbers_writes) count_losses(run);
    result->interrupted = run->interrupted;
    if (!failure_is_set(&result->failure) && !run->interrupted) {
        if (result->details.ended_in_gap)
            failure_set(&result->failure, "%s: a lost server had not come back when the test ended; see its log",
                        address);
        else if (!counts[COUNT_OPS] && !counts[COUNT_ERRORS] && tally_abandoned(&result->total))
            failure_set(&result->failure,
                        "%s: no request got a reply; check that the server is alive, and whether the port speaks TLS",
                        address);
    }
    warnings_add(result);
    publish(run, (struct event){.kind = EVENT_SUMMARY});
}

static bool run_test(struct run *run, const struct test *test, uint64_t stream, struct failure *failure) {
    struct result *result = run->result = memory_new(1, sizeof *result);
    result->plan = run->plan;
    result->test = test;
    if (worker_pool_start(&run->pool, run->plan, test, stream, &result->failure) && prepare(run)) {
        if (run->options->idle)
            fprintf(stderr, "%" PRIu64 " idle clients are connected; Ctrl-C ends them\n", run->options->clients);
        if (run->options->driven) follow_driver(run);
        else measure(run, (struct instruction){.duration = NEVER});
        if (result->window) conclude(run);
    }
    worker_pool_stop(&run->pool);
    if (run->errors && !run->remedy) run->remedy = warnings_remedy_for_errors(result);
    *failure = result->failure;
    result_free(result);
    free(result);
    return !failure_is_set(failure);
}

static int catch_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    struct sigaction hangup; /* under nohup it stays ignored */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

enum exit_status run_tests(const struct plan *plan, const struct consumer *consumers, struct failure *failure) {
    const struct options *options = &plan->options;
    const struct workload *workload = &plan->workload;
    struct run run = {.plan = plan, .options = options, .consumers = consumers, .signals = catch_signals()};
    bool fine = true;
    for (uint64_t stream = 0, next = 0; fine && !must_stop(&run) && next < workload->test_count; stream++) {
        fine = run_test(&run, &workload->tests[next++], stream, failure);
        if (options->idle) break;
        if (next == workload->test_count && options->loop && (!(run.errors || run.lost) || options->allow_errors))
            next = 0;
    }
    close(run.signals);
    buffer_free(&run.driver.pending);
    if (run.interrupted) return EXIT_INTERRUPTED;
    if (fine && run.losses_unknown)
        fine = FAIL(failure, "the writes could not be read back, so the losses are unknown");
    if (fine && run.lost && !options->allow_errors)
        fine = FAIL(failure, "%" PRIu64 " acknowledged writes were lost; --allow-errors accepts that", run.lost);
    if (fine && run.errors && !options->allow_errors)
        fine = FAIL(failure, "the server answered %" PRIu64 " requests with errors. %s", run.errors, run.remedy);
    return fine ? EXIT_FINE : run.bad_instruction ? EXIT_USAGE : EXIT_FAILED;
}
