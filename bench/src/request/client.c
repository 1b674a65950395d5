#include "request/client.h"

#include <stdlib.h>

#include "base/memory.h"

void clients_create(struct clients *clients, const struct test *test, const struct share *share) {
    size_t count = share_clients(share), active_jobs = count * clients->connections->topology->options->pipeline;
    clients->first = memory_new(count, sizeof *clients->first);
    clients->end = clients->first + count;
    for (size_t i = 0; i < count; i++) {
        clients->first[i].number = share_turn(share, i);
        if (test->needs_positions)
            clients->first[i].positions = memory_new(test->job_count, sizeof(struct job_position));
    }
    clients->active_jobs = memory_new(active_jobs, active_job_size(test));
    while (active_jobs-- > 0) {
        struct active_job *active = (void *)(clients->active_jobs + active_jobs * active_job_size(test));
        active->next_free = clients->free_jobs;
        clients->free_jobs = active;
    }
}

void clients_free(struct clients *clients) {
    for (struct client *client = clients->first; client < clients->end; client++) {
        for (size_t node = 0; node < client->pipeline_count; node++) {
            if (client->pipelines[node]) free(client->pipelines[node]->requests);
            free(client->pipelines[node]);
        }
        free(client->pipelines);
        free(client->positions);
    }
    free(clients->first);
    free(clients->active_jobs);
}

static bool client_waits(const struct client *client) {
    for (size_t node = 0; node < client->pipeline_count; node++) {
        const struct pipeline *pipeline = client->pipelines[node];
        if (pipeline && pipeline->head != pipeline->tail && !pipeline_waits(pipeline)) return false;
    }
    return client->in_flight;
}

bool clients_only_wait(const struct clients *clients) {
    for (const struct client *client = clients->first; client < clients->end; client++)
        if (client->in_flight && !client_waits(client)) return false;
    return true;
}

bool clients_mostly_wait(const struct clients *clients) {
    enum { SAMPLE = 64 }; /* they take jobs in turn, so any will do */
    size_t asked = 0, waiting = 0;
    for (; asked < SAMPLE && clients->first + asked < clients->end; asked++)
        waiting += client_waits(&clients->first[asked]);
    return 2 * waiting >= asked;
}

void pipeline_hold_client(struct pipeline *pipeline, bool holds) {
    pipeline->client->held += (unsigned)holds - (unsigned)pipeline->holds_client;
    pipeline->holds_client = holds;
}

void pipeline_close(struct pipeline *pipeline) {
    connection_close(&pipeline->connection);
    pipeline->redirect.from = NULL;
    pipeline->database = (int64_t)pipeline->connection.set->topology->options->database;
}

static struct pipeline *find_pipeline(struct clients *clients, struct client *client, uint16_t node) {
    while (client->pipeline_count <= node)
        client->pipelines = memory_extend(client->pipelines, client->pipeline_count++, sizeof(struct pipeline *));
    if (!client->pipelines[node]) {
        struct pipeline *pipeline = client->pipelines[node] = memory_new(1, sizeof *pipeline);
        pipeline->client = client;
        connections_add(clients->connections, &pipeline->connection, clients->role, node);
        pipeline_close(pipeline);
    }
    return client->pipelines[node];
}

struct pipeline *client_pipeline(struct clients *clients, struct client *client, uint16_t node) {
    struct pipeline *pipeline = find_pipeline(clients, client, node);
    if (pipeline->connection.state == CONNECTION_CLOSED) connection_open(&pipeline->connection, clients->setup);
    return pipeline;
}

void client_connect(struct clients *clients, struct client *client, uint64_t when) {
    const struct topology *topology = clients->connections->topology;
    client->joined = when == 0;
    for (size_t node = 0; node < topology->count; node++) {
        if (!topology->nodes[node].serves) continue;
        struct pipeline *pipeline = find_pipeline(clients, client, (uint16_t)node);
        if (pipeline->connection.state != CONNECTION_CLOSED) continue;
        pipeline_hold_client(pipeline, true);
        if (when == 0) connection_open(&pipeline->connection, clients->setup);
        else connection_wait(&pipeline->connection, when);
    }
}

void client_reconnect(struct client *client, const struct session_setup *setup) {
    client->since_connect = 0;
    for (size_t node = 0; node < client->pipeline_count; node++) {
        struct pipeline *pipeline = client->pipelines[node];
        if (!pipeline || pipeline->connection.state != CONNECTION_READY) continue;
        pipeline_close(pipeline);
        pipeline_hold_client(pipeline, true);
        connection_open(&pipeline->connection, setup);
    }
}
