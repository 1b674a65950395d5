#include "measure/window.h"

void window_begin(struct window *window, const struct order *order) {
    uint64_t unset = 0;
    atomic_compare_exchange_strong(order->origin, &unset, clock_now());
    window->origin = window->slice_start = window->last_activity = atomic_load(order->origin);
    window->loop->now = clock_now();
    window->slice_end = window->origin + window->slice_length;
    window->deadline = order->duration == NEVER ? NEVER : window->origin + order->duration;
    window->elapsed = order->elapsed;
    window->lingers = false;
    window->running = true;
}

struct slice *window_take_slice(struct window *window) {
    struct slice *slice = window->slice;
    struct details *details = &window->details;
    window->slice = NULL;
    if (!slice || !window->by_command) return slice;
    struct tally *cleared = slice->commands;
    size_t count = slice->command_count;
    slice->commands = details->commands;
    slice->command_count = details->command_count;
    details->commands = cleared;
    details->command_count = count;
    return slice;
}

void window_next_slice(struct window *window) {
    uint64_t length = window->slice_length, index = (window->loop->now - window->origin) / length;
    window->slice = mailbox_swap(window->mailbox, window_take_slice(window), index, length);
    window->slice_start = window->origin + index * length;
    window->slice_end = window->slice_start + length;
}

void window_end(struct window *window, bool counted_out) {
    struct loop *loop = window->loop;
    if (failure_is_set(&loop->failure)) window->deadline = clock_earlier(window->deadline, loop->now);
    window->end = counted_out || window->last_activity > window->deadline ? window->last_activity : window->deadline;
    if (window->end > window->slice_end) {
        loop->now = window->end - 1;
        window_next_slice(window);
    }
    loop->now = window->end;
    window->running = false;
}
