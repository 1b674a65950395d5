/* Starts jobs, and writes their requests into the pipelines. */
#pragma once

#include "measure/window.h"
#include "request/router.h"

/* Its holder fills in the fields up to `source`, and then calls sender_init(). */
struct sender {
    const struct options *options;
    const struct test *test;
    struct window *window;
    struct clients *clients;
    struct router *router;
    struct source source;

    bool sending;
    bool notes_writes;       /* it primes, or else counts bytes by command */
    bool primes;             /* the test is one command of a fixed size */
    uint64_t budget;         /* jobs left */
    uint64_t per_connection; /* requests, before it is reopened */
    uint64_t jobs_begun, *passes;
    uint64_t last_entry_at; /* of a replay */
    struct pipeline *dirty;
};

void sender_init(struct sender *sender);
void sender_free(struct sender *sender);
/* Back to the test's first job, with its full count of jobs ahead. Random streams go on. */
void sender_rewind(struct sender *sender, bool counted);

static inline bool sender_is_active(const struct sender *sender) {
    return sender->sending && sender->budget && !failure_is_set(&sender->window->loop->failure);
}

static inline bool sender_has_room(const struct sender *sender, const struct client *client) {
    return client->joined && !client->held && client->quota && client->in_flight < sender->options->pipeline &&
           client->since_connect < sender->per_connection;
}

/* For a client with room. The first starts as many jobs as fit, the second one that was due at that time. */
void sender_fill(struct sender *sender, struct client *client);
void sender_start_due(struct sender *sender, struct client *client, uint64_t due);

/* Starts an entry of a replay, and leaves the budget to the caller. */
void sender_start_entry(struct sender *sender, struct client *client, const struct recorded *entry, uint64_t variant,
                        bool hurried, uint64_t due);

/* Queues the SET that follows a miss. */
void sender_refill(struct sender *sender, struct pipeline *pipeline, struct active_job *active,
                   const struct step *step);
/* Queues the next step of a stepwise job. */
void sender_continue(struct sender *sender, struct pipeline *pipeline, const struct request *answered);
/* Queues the unit that ends in `last` again, where the pipeline's redirect points. */
void sender_redirect(struct sender *sender, struct pipeline *pipeline, const struct request *last);
/* Queues a request that failed on this pipeline again. Returns false if its connection is not ready. */
bool sender_resend(struct sender *sender, struct pipeline *pipeline, const struct request *request);

/* Sends all that was queued, with one write per pipeline. */
void sender_flush(struct sender *sender);
