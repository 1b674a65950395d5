/* Asks the servers which of a batch of keys exist, or what they hold, on a loop of its own, and waits for the answers.
 * In a cluster it follows redirects. It is for when no load is running. */
#pragma once

#include "resp/connection.h"

struct checked_key {
    struct buffer name;
    struct buffer value; /* if not empty, the reply that a GET should have, in RESP */
    bool exists, same;

    bool answered, asking;
    uint16_t node;
    struct checked_key *next; /* on its connection */
};

/* Must not move. */
struct key_check {
    struct loop loop;
    struct connections connections;
    struct role role;
    struct session_setup setup;
    struct check_connection **by_node;
    size_t node_count;
    uint64_t awaited, deadline;
};

/* `timeout` is the longest silence. Call key_check_free() afterwards, whatever happens. */
void key_check_init(struct key_check *check, struct topology *topology, const struct tls *tls, uint64_t timeout);
void key_check_free(struct key_check *check);
/* Sets `exists` of every key, and `same` of those with a value. After a failure, it is of no further use. */
bool key_check_run(struct key_check *check, struct checked_key *keys, size_t count, struct failure *failure);
