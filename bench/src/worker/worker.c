#include "worker/worker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static bool must_end(struct worker *worker) {
    return failure_is_set(&worker->loop.failure) || atomic_load_explicit(&worker->mailbox.halt, memory_order_relaxed);
}

static void sweep(struct worker *worker) {
    struct connections *connections = &worker->connections;
    uint64_t timeout = worker->options->timeout;
    connections_sweep(connections);
    retrier_send_due(&worker->load.receiver.retrier);
    if (timeout && worker->window.running)
        connections->next_sweep = clock_earlier(connections->next_sweep, worker->loop.now + MILLISECOND + timeout / 20);
    sender_flush(&worker->load.sender);
}

/* One turn of the loop: handles what the sockets have, sleeping until `wake` at most. Flattened for speed. */
__attribute__((flatten)) static void poll_once(struct worker *worker, uint64_t wake) {
    struct loop *loop = &worker->loop;
    struct epoll_event events[EVENT_BATCH];
    int count = loop_wait(loop, clock_earlier(wake, worker->connections.next_sweep), events);
    for (int i = 0; i < count; i++) {
        if (!events[i].data.ptr) continue;
        connection_handle(events[i].data.ptr, events[i].events);
        load_send(&worker->load);
    }
    uint64_t before = loop->now;
    loop->now = clock_now();
    if (count == 0 && worker->load.pacer.spin.allowed) worker->window.details.spin += loop->now - before;
    if (loop->now >= worker->connections.next_sweep) sweep(worker);
}

static uint64_t opening_at_once(const struct worker *worker) {
    return (worker->options->connect_batch + worker->options->threads - 1) / worker->options->threads;
}

static void connect_clients(struct worker *worker) {
    uint64_t at_once = opening_at_once(worker);
    struct clients *clients = &worker->load.clients;
    load_find_primary(&worker->load);
    worker->loop.now = clock_now();
    for (struct client *next = clients->first; !must_end(worker);) {
        for (; next < clients->end && worker->connections.opening < at_once; next++)
            if (next->joined || !schedule_client_start(worker->options, next->number)) client_connect(clients, next, 0);
        if (next == clients->end && worker->connections.opening == 0) break;
        poll_once(worker, NEVER);
    }
}

static void connect_subscribers(struct worker *worker) {
    uint64_t at_once = opening_at_once(worker);
    struct subscriber_pool *pool = &worker->subscribers;
    for (struct subscriber *next = pool->first; !must_end(worker);) {
        for (; next < pool->end && worker->connections.opening + pool->joining < at_once; next++)
            subscriber_pool_connect(pool, next);
        if (next == pool->end && worker->connections.opening + pool->joining == 0) break;
        poll_once(worker, NEVER);
    }
}

static void connect_all(struct worker *worker) {
    connect_clients(worker);
    connect_subscribers(worker);
}

static void await_deliveries(struct worker *worker) {
    worker->load.sender.sending = false;
    subscriber_pool_await_rest(&worker->subscribers);
    for (uint64_t wake; !subscriber_pool_is_done(&worker->subscribers, must_end(worker), &wake);)
        poll_once(worker, wake);
    subscriber_pool_end(&worker->subscribers);
}

/* Whether the window is over; if not, sets `wake` to when that may change. */
static bool is_over(struct worker *worker, uint64_t *wake) {
    struct window *window = &worker->window;
    struct load *load = &worker->load;
    uint64_t now = worker->loop.now;
    if (failure_is_set(&worker->loop.failure)) return true;
    if (must_end(worker) && window->deadline > now) window->deadline = now;
    if (now < window->deadline) {
        if (load_is_done(load)) return true;
        /* A capture ends with its consumers waiting for what came after it. */
        bool lingered = window->lingers;
        window->lingers = !load->sender.budget && load->sender.test->replays && load_is_drained(load);
        if (window->lingers) {
            if (!lingered) window_note_activity(window);
            *wake = clock_earlier(window->deadline, load_last_sending(load) + worker->options->drain);
            return now >= *wake;
        }
        /* The window goes on, so a slice that is over can be reported now, even if it is empty. */
        if (now >= window->slice_end) window_note_activity(window);
        *wake = clock_earlier(window->deadline, window->slice_end);
        return false;
    }
    uint64_t send_deadline = load->paced ? pacer_send_deadline(&load->pacer) : 0;
    if (now >= send_deadline) load->sender.sending = false;
    *wake = load->sender.sending ? send_deadline : window->deadline + worker->options->drain;
    if (load->sender.sending) return false;
    /* A blocking read may never return, so only a --drain that was asked for is spent on it. */
    window->lingers = load->clients.in_flight && load_is_drained(load);
    return !load->clients.in_flight || now >= *wake || (window->lingers && !worker->options->drain_given);
}

static void run_window(struct worker *worker, const struct order *order) {
    struct window *window = &worker->window;
    struct details *details = &window->details;
    struct load *load = &worker->load;
    window->slice = mailbox_swap(&worker->mailbox, NULL, 0, window->slice_length);
    if (order->elapsed == 0) sender_rewind(&load->sender, !order->warms_up);
    subscriber_pool_begin(&worker->subscribers, order);
    load->sender.source.stamping = worker->subscribers.inbox.stamping;
    load->receiver.messages = order->messages;
    for (worker->loop.now = clock_now(); worker->loop.now < order->start && !must_end(worker);)
        poll_once(worker, order->start);

    struct usage before = usage_read();
    uint64_t spin_before = details->spin;
    window_begin(window, order);
    if (worker->options->timeout) worker->connections.next_sweep = worker->loop.now;
    load_begin(load, order->warms_up, !must_end(worker) && !worker->options->idle);
    for (uint64_t wake; !is_over(worker, &wake);) {
        if (load->scheduled) {
            load_send(load);
            wake = clock_earlier(wake, load_wake(load));
        }
        poll_once(worker, wake);
        if (worker->subscribers.primary_moves != worker->topology.primary_moves)
            subscriber_pool_follow_primary(&worker->subscribers);
    }
    struct usage after = usage_read();
    details->cpu += after.ran - before.ran;
    details->busy += clock_between(details->spin - spin_before, after.ran - before.ran + after.waited - before.waited);
    if (subscriber_pool_exists(&worker->subscribers)) await_deliveries(worker);
    window_end(window, load_is_done(load) || (window->lingers && !load->sender.budget));
    load_end(load);
}

static void *serve_orders(void *argument) {
    struct worker *worker = argument;
    for (struct order order; (order = mailbox_await(&worker->mailbox)).kind != ORDER_QUIT;) {
        if (order.kind == ORDER_CONNECT) connect_all(worker);
        else run_window(worker, &order);
        mailbox_finish(&worker->mailbox, window_take_slice(&worker->window));
    }
    return NULL;
}

static void free_worker(struct worker *worker) {
    connections_free(&worker->connections);
    load_free(&worker->load);
    subscriber_pool_free(&worker->subscribers);
    loop_free(&worker->loop);
    mailbox_free(&worker->mailbox);
    details_free(&worker->window.details);
    topology_free(&worker->topology);
    free(worker);
}

struct worker *worker_start(const struct plan *plan, const struct test *test, uint64_t stream, struct share share,
                            int reporter_wakeup, struct failure *failure) {
    struct worker *worker = memory_new(1, sizeof *worker);
    worker->options = &plan->options;
    worker->window =
        (struct window){.loop = &worker->loop, .mailbox = &worker->mailbox, .slice_length = plan->options.slice};
    topology_copy(&worker->topology, &plan->topology);
    connections_init(&worker->connections, &worker->loop, &worker->topology, &plan->tls);
    load_init(&worker->load, plan, test, &worker->connections, &worker->window, share, stream);
    subscriber_pool_init(&worker->subscribers, plan, test, &worker->connections, &worker->window, share);

    bool has_loop = loop_init(&worker->loop);
    bool fine = mailbox_init(&worker->mailbox, reporter_wakeup) && has_loop &&
                loop_wake_on(&worker->loop, worker->mailbox.worker_wakeup);
    int error = fine ? pthread_create(&worker->thread, NULL, serve_orders, worker) : errno;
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
