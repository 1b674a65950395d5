/* A consumer in a stream's group. It reads a batch, takes --work for each entry, acknowledges them and reads again. */
#pragma once

#include "delivery/subscriber.h"

/* What one thread's consumers have in common. Starts zeroed but for `inbox`. */
struct streams {
    struct inbox *inbox;
    struct buffer *seen; /* by publishing client, a bit for each entry: another consumer may get the repeat */
    bool reads, works;
};

/* Queues the commands that make the group, and returns the number of replies that they will get. */
unsigned stream_greet(const struct inbox *inbox, struct subscriber *consumer);
/* Returns false after an error reply, which the connection's scanner then holds. */
bool stream_receive(struct streams *streams, struct subscriber *consumer, const char *at, const char *end);
/* Queues the XACK for work that is done, and the next read. */
void stream_proceed(const struct streams *streams, struct subscriber *consumer);
/* For a connection that was closed. */
void stream_abandon(struct subscriber *consumer);
void streams_forget_entries(struct streams *streams);
