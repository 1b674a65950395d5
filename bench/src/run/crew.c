#include "run/crew.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory.h"

bool crew_start(struct crew *crew, const struct plan *plan, const struct test *test, uint64_t stream,
                struct failure *failure) {
    const struct options *options = &plan->options;
    *crew = (struct crew){
        .plan = plan,
        .workers = memory_new(options->threads, sizeof(struct worker *)),
        .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .merged = slice_new(options->slice),
    };
    if (crew->bell < 0) return FAIL(failure, "cannot start: %s; raise `ulimit -n`", strerror(errno));
    for (; crew->count < options->threads; crew->count++) {
        struct share share = {crew->count * options->parts + options->part, options->threads * options->parts,
                              options->clients};
        crew->workers[crew->count] = worker_start(plan, test, stream, share, crew->bell, failure);
        if (!crew->workers[crew->count]) return false;
    }
    return true;
}

void crew_stop(struct crew *crew) {
    for (size_t i = 0; i < crew->count; i++) worker_stop(crew->workers[i]);
    if (crew->bell >= 0) close(crew->bell);
    slice_free(crew->merged);
    free(crew->workers);
}

void crew_order(struct crew *crew, struct order order) {
    atomic_store(&crew->origin, 0);
    order.origin = &crew->origin;
    crew->next_index = order.kind == ORDER_RUN ? 0 : NEVER;
    for (size_t i = 0; i < crew->count; i++) mailbox_send(&crew->workers[i]->mailbox, order);
}

void crew_halt(struct crew *crew) {
    for (size_t i = 0; i < crew->count; i++) mailbox_halt(&crew->workers[i]->mailbox);
}

bool crew_is_busy(struct crew *crew) {
    eventfd_t rings;
    eventfd_read(crew->bell, &rings);
    bool any = false;
    for (size_t i = 0; i < crew->count; i++) {
        uint64_t open_index;
        if (mailbox_is_busy(&crew->workers[i]->mailbox, &open_index)) any = true;
        else if (failure_is_set(&crew->workers[i]->loop.failure)) crew_halt(crew);
    }
    return any;
}

const struct slice *crew_next_slice(struct crew *crew, uint64_t *length) {
    uint64_t index = crew->next_index, full = crew->plan->options.slice, last_index = 0, end = 0;
    bool any_busy = false;
    for (size_t i = 0; i < crew->count; i++) {
        uint64_t open_index;
        bool busy = mailbox_is_busy(&crew->workers[i]->mailbox, &open_index);
        if (busy && open_index <= index) return NULL;
        if (!busy && crew->workers[i]->window.end > end) end = crew->workers[i]->window.end;
        if (open_index > last_index) last_index = open_index;
        any_busy |= busy;
    }
    if (index > last_index) return NULL;
    *length = any_busy || index < last_index ? full : clock_between(atomic_load(&crew->origin) + index * full, end);
    if (*length == 0) *length = 1;

    slice_clear(crew->merged, full);
    crew->merged->index = crew->next_index++;
    for (size_t i = 0; i < crew->count; i++) mailbox_collect(&crew->workers[i]->mailbox, crew->merged, full);
    return crew->merged;
}

bool crew_succeeded(const struct crew *crew, struct failure *failure) {
    for (size_t i = 0; i < crew->count; i++)
        if (failure_is_set(&crew->workers[i]->loop.failure))
            return FAIL(failure, "%s", crew->workers[i]->loop.failure.text);
    return true;
}

bool crew_has_jobs_left(const struct crew *crew) {
    for (size_t i = 0; i < crew->count; i++)
        if (crew->workers[i]->load.sender.budget) return true;
    return false;
}

void crew_take_findings(struct crew *crew, struct findings *sum) {
    for (size_t i = 0; i < crew->count; i++) findings_move(sum, &crew->workers[i]->window.findings);
}
