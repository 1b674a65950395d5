/* A client is one user of the server, with up to -P jobs in flight. It has a pipeline to each node: a connection,
 * and the requests that wait on it. An active job is one in flight, and a request is one of its commands. */
#pragma once

#include "resp/connection.h"

struct active_job {
    const struct job *job;
    uint64_t began; /* when it was due; without pacing, when its first request was written */
    struct active_job *next_free;
    uint64_t lateness;   /* of a stepwise job's first write, by which its other steps are late too */
    uint64_t waited;     /* until its last blocking read returned, to which `began` has moved */
    uint32_t waiting;    /* for this many replies */
    uint32_t steps_sent; /* of a stepwise job */
    uint16_t redirects;
    bool failed, retried;
    uint64_t retries; /* valid if `retried` */
    uint64_t numbers[];
};

static inline size_t active_job_size(const struct test *test) {
    return sizeof(struct active_job) + test->most_variables * sizeof(uint64_t);
}

struct request {
    struct active_job *active;
    const struct step *step; /* NULL for one that is not counted: ASKING, SELECT, or part of a repeat */
    uint64_t written;        /* 0 until the next flush */
};

/* A MOVED or ASK, kept until the last reply of its unit has come. */
struct redirect {
    const struct step *from; /* the first step that it hit; NULL if there is no redirect */
    uint16_t node;
    bool asking;
};

struct pipeline {
    struct connection connection; /* first, so that a pointer to it is one to the pipeline */
    struct client *client;
    /* A ring. [head, stamped) have their time of writing, [stamped, tail) get it at the next flush. */
    struct request *requests;
    size_t head, stamped, tail, ring_size;
    size_t primed; /* so many bytes of the output buffer still hold copies of the test's only command */
    struct pipeline *next_dirty;
    bool dirty;
    bool holds_client; /* its client starts no job until it is ready */
    struct redirect redirect;
    int64_t database;
    uint64_t down_since, backoff;
};

struct client {
    uint64_t number;             /* in the whole run */
    struct pipeline **pipelines; /* by node; NULL where none was needed yet */
    size_t pipeline_count;
    uint64_t in_flight, quota;
    uint64_t since_connect; /* requests */
    unsigned held;          /* by so many pipelines */
    bool joined, queued;
    struct client *next_free;
    size_t mix_job;
    uint64_t mix_repeats;
    struct job_position *positions; /* by job, if the test needs them */
};

/* Those of one thread. It owns them, their pipelines and their active jobs. Its holder fills in the first three fields.
 */
struct clients {
    struct connections *connections;
    const struct role *role;
    const struct session_setup *setup;

    struct client *first, *end;
    char *active_jobs;
    struct active_job *free_jobs;
    uint64_t in_flight; /* jobs */
};

void clients_create(struct clients *clients, const struct test *test, const struct share *share);
/* After connections_free(). */
void clients_free(struct clients *clients);

/* The client's pipeline to a node, which is opened if it was not. */
struct pipeline *client_pipeline(struct clients *clients, struct client *client, uint16_t node);
/* Opens its pipelines to every serving node, at `when`; 0 is now. */
void client_connect(struct clients *clients, struct client *client, uint64_t when);
/* Closes and reopens them, as -k 0 asks. Nothing may be in flight. */
void client_reconnect(struct client *client, const struct session_setup *setup);

/* Whether all that is in flight is a blocking read, or stands behind one. */
bool clients_only_wait(const struct clients *clients);
/* Whether half of them are in a blocking read. */
bool clients_mostly_wait(const struct clients *clients);

static inline bool pipeline_waits(const struct pipeline *pipeline) {
    if (pipeline->head == pipeline->tail) return false;
    const struct step *oldest = pipeline->requests[pipeline->head & (pipeline->ring_size - 1)].step;
    return oldest && oldest->blocks;
}

void pipeline_hold_client(struct pipeline *pipeline, bool holds);
void pipeline_close(struct pipeline *pipeline);
