#include "worker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "collect.h"
#include "issue.h"
#include "link.h"
#include "memory.h"
#include "pace.h"

/* More connections at once would overflow a server's listen backlog, which costs a second each time. */
enum { OPENING_AT_ONCE = 64, EVENT_BATCH = 256 };

void worker_fail(struct worker *worker, const struct link *link, const struct failure *cause) {
    if (!failure_is_set(&worker->failure))
        failure_set(&worker->failure, "%s: %s", worker->topology.nodes[link->node].name, cause->text);
    worker->issuing = false;
}

void worker_next_slice(struct worker *worker) {
    uint64_t length = worker->options->slice, index = (worker->now - worker->origin) / length;
    worker->slice = mailbox_swap(&worker->mailbox, worker->slice, index, length);
    worker->slice_start = worker->origin + index * length;
    worker->slice_end = worker->slice_start + length;
}

static uint64_t earlier(uint64_t a, uint64_t b) { return a < b ? a : b; }

static bool must_end(struct worker *worker) {
    return failure_is_set(&worker->failure) || atomic_load_explicit(&worker->mailbox.halt, memory_order_relaxed);
}

/* Handles what the sockets have, sleeping until `wake` at most. A timer in the epoll set is armed once per
 * change, where a timeout of epoll_wait() would cost the kernel a timer per call. */
static void poll_links(struct worker *worker, uint64_t wake) {
    wake = earlier(wake, worker->next_sweep);
    bool sleeps = wake > worker->now;
    if (sleeps && wake != NEVER && (wake < worker->timer_due || worker->timer_due <= worker->now)) {
        struct itimerspec when = {.it_value = {(time_t)(wake / SECOND), (long)(wake % SECOND)}};
        timerfd_settime(worker->timer, TFD_TIMER_ABSTIME, &when, NULL);
        worker->timer_due = wake;
    }
    struct epoll_event events[EVENT_BATCH];
    int count = epoll_wait(worker->epoll, events, EVENT_BATCH, sleeps ? -1 : 0);
    for (int i = 0; i < count; i++) {
        if (!events[i].data.ptr) {
            worker->timer_due = 0;
            continue;
        }
        link_on_event(worker, events[i].data.ptr, events[i].events);
        if (worker->paced) pace_send_due(worker);
        issue_flush(worker);
    }
    uint64_t before = worker->now;
    worker->now = clock_now();
    if (count == 0 && worker->pacer.spin.allowed) worker->findings.spin += worker->now - before;
    if (worker->now >= worker->next_sweep) link_sweep(worker);
}

static void connect_clients(struct worker *worker) {
    uint64_t at_once = (OPENING_AT_ONCE + worker->options->threads - 1) / worker->options->threads;
    worker->now = clock_now();
    for (size_t next = 0; !must_end(worker);) {
        for (; next < worker->client_count && worker->opening < at_once && !must_end(worker); next++) {
            struct client *client = &worker->clients[next];
            if (client->joined || !schedule_client_start(worker->options, client->number))
                link_open_all(worker, client, 0);
        }
        if (must_end(worker) || (next == worker->client_count && worker->opening == 0)) break;
        poll_links(worker, NEVER);
    }
}

/* Back to the test's first job, with its full count of jobs ahead. Random streams go on. */
static void rewind_test(struct worker *worker, bool counted) {
    const struct test *test = worker->test;
    uint64_t total = counted ? test_job_budget(test, worker->options) : NEVER;
    worker->budget = total == NEVER ? NEVER : 0;
    worker->jobs_begun = 0;
    if (worker->passes) memset(worker->passes, 0, test->job_count * sizeof *worker->passes);
    for (struct client *client = worker->clients; client < worker->clients + worker->client_count; client++) {
        uint64_t part = share_size(total, worker->options->clients, client->number);
        if (total != NEVER) worker->budget += part;
        client->quota = total != NEVER && test->needs_quotas ? part : NEVER;
        client->mix_job = client->mix_repeats = 0;
        if (client->places) memset(client->places, 0, test->job_count * sizeof *client->places);
    }
}

static void begin_window(struct worker *worker, const struct order *order) {
    uint64_t unset = 0;
    worker->now = clock_now();
    atomic_compare_exchange_strong(order->origin, &unset, worker->now);
    worker->origin = worker->slice_start = worker->last_activity = atomic_load(order->origin);
    worker->now = clock_now();
    worker->slice_end = worker->origin + worker->options->slice;
    worker->deadline = order->duration == NEVER ? NEVER : worker->origin + order->duration;
    worker->elapsed = order->elapsed;
    worker->running = true;
    worker->issuing = !must_end(worker) && !worker->options->idle;
    if (worker->options->timeout) worker->next_sweep = worker->now;
    pace_begin(worker);
    for (struct client *client = worker->clients; client < worker->clients + worker->client_count; client++) {
        if (!client->joined && !order->warms_up)
            link_open_all(worker, client,
                          worker->origin +
                              clock_between(order->elapsed, schedule_client_start(worker->options, client->number)));
        issue_offer(worker, client);
        issue_flush(worker);
    }
}

/* Whether the window is over; if not, lowers `wake` to when that may change. */
static bool window_is_over(struct worker *worker, uint64_t *wake) {
    if (failure_is_set(&worker->failure)) return true;
    if (must_end(worker) && worker->deadline > worker->now) worker->deadline = worker->now;
    if (worker->now < worker->deadline) {
        *wake = worker->deadline;
        if (worker->budget == 0 && worker->in_flight == 0) return true;
        /* The window goes on, so a slice that is over can be reported now, even if it is empty. */
        if (worker->now >= worker->slice_end) worker_note_activity(worker);
        *wake = earlier(*wake, worker->slice_end);
        return false;
    }
    uint64_t last_call = pace_last_call(worker);
    if (worker->now >= last_call) worker->issuing = false;
    *wake = worker->issuing ? last_call : worker->deadline + worker->options->drain;
    return !worker->issuing && (worker->in_flight == 0 || worker->now >= *wake);
}

static void end_window(struct worker *worker) {
    if (failure_is_set(&worker->failure)) worker->deadline = earlier(worker->deadline, worker->now);
    bool counted_out = worker->budget == 0 && worker->in_flight == 0;
    worker->end = counted_out || worker->last_activity > worker->deadline ? worker->last_activity : worker->deadline;
    if (worker->end > worker->slice_end) {
        worker->now = worker->end - 1;
        worker_next_slice(worker);
    }
    worker->now = worker->end;
    worker->issuing = false;
    pace_end(worker);
    link_drop_waiting(worker);
    if (worker->gap_since) {
        worker->findings.ended_in_gap = true;
        collect_end_gap(worker);
    }
    worker->running = false;
}

static void run_window(struct worker *worker, const struct order *order) {
    worker->slice = mailbox_swap(&worker->mailbox, NULL, 0, worker->options->slice);
    if (order->elapsed == 0) rewind_test(worker, !order->warms_up);
    for (worker->now = clock_now(); worker->now < order->start && !must_end(worker);) poll_links(worker, order->start);

    struct usage before = usage_read();
    uint64_t spin_before = worker->findings.spin;
    begin_window(worker, order);
    for (uint64_t wake; !window_is_over(worker, &wake);) {
        if (worker->paced) {
            pace_send_due(worker);
            issue_flush(worker);
            wake = earlier(wake, pace_wake(worker));
        }
        poll_links(worker, wake);
    }
    struct usage after = usage_read();
    worker->findings.cpu += after.ran - before.ran;
    worker->findings.busy +=
        clock_between(worker->findings.spin - spin_before, after.ran - before.ran + after.waited - before.waited);
    end_window(worker);
}

static void *serve_orders(void *argument) {
    struct worker *worker = argument;
    for (struct order order; (order = mailbox_await(&worker->mailbox)).kind != ORDER_QUIT;) {
        if (order.kind == ORDER_CONNECT) connect_clients(worker);
        else run_window(worker, &order);
        struct slice *last = worker->slice;
        worker->slice = NULL;
        mailbox_finish(&worker->mailbox, last);
    }
    return NULL;
}

static void make_clients(struct worker *worker) {
    const struct test *test = worker->test;
    worker->client_count = share_clients(&worker->source.share);
    worker->clients = memory_new(worker->client_count, sizeof *worker->clients);
    for (size_t i = 0; i < worker->client_count; i++) {
        worker->clients[i].number = share_turn(&worker->source.share, i);
        if (test->needs_places) worker->clients[i].places = memory_new(test->job_count, sizeof(struct job_place));
    }
    size_t flights = worker->client_count * worker->options->pipeline;
    worker->flights = memory_new(flights, flight_size(test));
    while (flights-- > 0) {
        struct flight *flight = (void *)(worker->flights + flights * flight_size(test));
        flight->next_free = worker->free_flights;
        worker->free_flights = flight;
    }
}

static void free_worker(struct worker *worker) {
    for (struct client *client = worker->clients; client < worker->clients + worker->client_count; client++) {
        link_free_all(client);
        free(client->places);
    }
    if (worker->epoll >= 0) close(worker->epoll);
    if (worker->timer >= 0) close(worker->timer);
    mailbox_free(&worker->mailbox);
    findings_free(&worker->findings);
    topology_free(&worker->topology);
    buffer_free(&worker->key);
    free(worker->clients);
    free(worker->flights);
    free(worker->passes);
    free(worker->input);
    free(worker);
}

static bool watch_wakeups(struct worker *worker, int reporter_bell) {
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    worker->epoll = epoll_create1(EPOLL_CLOEXEC);
    worker->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    return mailbox_init(&worker->mailbox, reporter_bell) && worker->epoll >= 0 && worker->timer >= 0 &&
           epoll_ctl(worker->epoll, EPOLL_CTL_ADD, worker->timer, &event) == 0 &&
           epoll_ctl(worker->epoll, EPOLL_CTL_ADD, worker->mailbox.worker_bell, &event) == 0;
}

struct worker *worker_start(const struct plan *plan, const struct test *test, uint64_t stream, struct share share,
                            int reporter_bell, struct failure *failure) {
    const struct options *options = &plan->options;
    struct worker *worker = memory_new(1, sizeof *worker);
    stream = 2 * (stream * share.threads + share.thread);
    worker->plan = plan;
    worker->options = options;
    worker->test = test;
    worker->source =
        (struct source){&plan->workload.keys, &plan->workload.values, random_stream(options->seed, stream), share,
                        plan->tags,           plan->tag_count};
    worker->paced = options_paced(options);
    worker->detailed = worker->paced || options->cluster || test->has_sequences;
    worker->primes = test->job_count == 1 && !test->has_sequences && !test->replays && !options->cluster &&
                     !test->jobs[0].steps[0].request.varies;
    worker->passes = test->replays ? NULL : memory_new(test->job_count, sizeof *worker->passes);
    worker->input = memory_new(INPUT_SIZE, 1);
    worker->next_sweep = NEVER;
    schedule_init(&worker->schedule, test, options, share, random_stream(options->seed, stream + 1));
    topology_copy(&worker->topology, &plan->topology);
    make_clients(worker);

    int error =
        watch_wakeups(worker, reporter_bell) ? pthread_create(&worker->thread, NULL, serve_orders, worker) : errno;
    if (!error) return worker;
    failure_set(failure, "cannot start a thread: %s; lower --threads", strerror(error));
    free_worker(worker);
    return NULL;
}

void worker_stop(struct worker *worker) {
    mailbox_send(&worker->mailbox, (struct order){.kind = ORDER_QUIT});
    pthread_join(worker->thread, NULL);
    free_worker(worker);
}
