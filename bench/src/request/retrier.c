#include "request/retrier.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static bool is_listed(const char *error, const char *list) {
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length && strncmp(error, list, length) == 0) return true;
    }
    return false;
}

static uint64_t pause_before(const struct retry_options *options, uint64_t earlier_retries) {
    if (!options->delay) return 0;
    return (uint64_t)fmin((double)options->delay * pow(options->backoff, (double)earlier_retries),
                          LIMIT_SECONDS * SECOND);
}

/* A sweep visits every connection, so there is at most one in a millisecond. */
static void wake_at(struct retrier *retrier, uint64_t due) {
    struct connections *connections = retrier->sender->clients->connections;
    connections->next_sweep = clock_earlier(connections->next_sweep, (due / MILLISECOND + 1) * MILLISECOND);
}

static bool resend(struct retrier *retrier, const struct retry *retry) {
    if (!sender_resend(retrier->sender, retry->pipeline, &retry->request)) return false;
    retry->request.active->waiting--; /* for the hold */
    window_count(retrier->sender->window, COUNT_RETRIES, 1);
    return true;
}

bool retrier_take(struct retrier *retrier, struct pipeline *pipeline, const struct request *request,
                  const char *error) {
    const struct options *options = retrier->sender->options;
    struct window *window = retrier->sender->window;
    struct active_job *active = request->active;
    uint64_t now = window->loop->now, earlier = active->retried ? active->retries : 0;
    if (earlier >= options->retry.most || (error && !is_listed(error, options->retry.errors))) return false;
    struct retry retry = {*request, pipeline, now + pause_before(&options->retry, earlier)};
    if (options->timeout && clock_between(request->written, retry.due) >= options->timeout) return false;
    active->retried = true;
    active->retries = earlier + 1;
    active->redirects = 0;
    active->waiting++;
    window_count(window, COUNT_RETRIED, earlier == 0);
    details_note_retry(&window->details, error ? error : "a lost connection");
    if (error && retry.due == now && resend(retrier, &retry)) return true;
    if (retrier->count == retrier->capacity) {
        retrier->capacity = 2 * retrier->capacity + 1;
        retrier->held = memory_resize(retrier->held, retrier->capacity * sizeof retry);
    }
    retrier->held[retrier->count++] = retry;
    wake_at(retrier, retry.due);
    return true;
}

void retrier_send_due(struct retrier *retrier) {
    uint64_t now = retrier->sender->window->loop->now;
    size_t kept = 0;
    for (size_t i = 0; i < retrier->count; i++) {
        struct retry retry = retrier->held[i];
        if (retry.due <= now && resend(retrier, &retry)) continue;
        retrier->held[kept++] = retry;
        wake_at(retrier, retry.due > now ? retry.due : now);
    }
    retrier->count = kept;
}

void retrier_free(struct retrier *retrier) { free(retrier->held); }
