#include "measure/mailbox.h"

#include <sys/eventfd.h>
#include <unistd.h>

bool mailbox_init(struct mailbox *mailbox, int reporter_wakeup) {
    *mailbox =
        (struct mailbox){.worker_wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .reporter_wakeup = reporter_wakeup};
    pthread_mutex_init(&mailbox->lock, NULL);
    pthread_cond_init(&mailbox->ordered, NULL);
    return mailbox->worker_wakeup >= 0;
}

void mailbox_free(struct mailbox *mailbox) {
    slice_free(mailbox->first);
    slice_free(mailbox->spare);
    if (mailbox->worker_wakeup >= 0) close(mailbox->worker_wakeup);
    pthread_cond_destroy(&mailbox->ordered);
    pthread_mutex_destroy(&mailbox->lock);
}

void mailbox_send(struct mailbox *mailbox, struct order order) {
    pthread_mutex_lock(&mailbox->lock);
    mailbox->order = order;
    mailbox->has_order = mailbox->busy = true;
    mailbox->open_index = 0;
    pthread_mutex_unlock(&mailbox->lock);
    pthread_cond_signal(&mailbox->ordered);
}

void mailbox_halt(struct mailbox *mailbox) {
    if (!atomic_exchange(&mailbox->halt, true)) eventfd_write(mailbox->worker_wakeup, 1);
}

bool mailbox_is_busy(struct mailbox *mailbox, uint64_t *open_index) {
    pthread_mutex_lock(&mailbox->lock);
    bool busy = mailbox->busy;
    *open_index = mailbox->open_index;
    pthread_mutex_unlock(&mailbox->lock);
    return busy;
}

void mailbox_merge_slice(struct mailbox *mailbox, struct slice *sum, uint64_t length) {
    pthread_mutex_lock(&mailbox->lock);
    struct slice *slice = mailbox->first && mailbox->first->index == sum->index ? mailbox->first : NULL;
    if (slice) mailbox->first = slice->next;
    pthread_mutex_unlock(&mailbox->lock);
    if (!slice) return;
    slice_add(sum, slice, length);
    slice_clear(slice, length);
    pthread_mutex_lock(&mailbox->lock);
    slice->next = mailbox->spare;
    mailbox->spare = slice;
    pthread_mutex_unlock(&mailbox->lock);
}

struct order mailbox_await(struct mailbox *mailbox) {
    pthread_mutex_lock(&mailbox->lock);
    while (!mailbox->has_order) pthread_cond_wait(&mailbox->ordered, &mailbox->lock);
    mailbox->has_order = false;
    struct order order = mailbox->order;
    pthread_mutex_unlock(&mailbox->lock);
    return order;
}

static void post(struct mailbox *mailbox, struct slice *slice) {
    if (!slice) return;
    slice->next = NULL;
    *(mailbox->first ? &mailbox->last->next : &mailbox->first) = slice;
    mailbox->last = slice;
}

struct slice *mailbox_swap(struct mailbox *mailbox, struct slice *finished, uint64_t next_index, uint64_t length) {
    pthread_mutex_lock(&mailbox->lock);
    post(mailbox, finished);
    mailbox->open_index = next_index;
    struct slice *next = mailbox->spare;
    if (next) mailbox->spare = next->next;
    pthread_mutex_unlock(&mailbox->lock);
    if (finished) eventfd_write(mailbox->reporter_wakeup, 1);
    if (!next) next = slice_new(length);
    next->index = next_index;
    next->next = NULL;
    return next;
}

void mailbox_finish(struct mailbox *mailbox, struct slice *last) {
    pthread_mutex_lock(&mailbox->lock);
    post(mailbox, last);
    mailbox->busy = false;
    pthread_mutex_unlock(&mailbox->lock);
    eventfd_write(mailbox->reporter_wakeup, 1);
}
