/* A subscriber of channels, of patterns, or of the invalidations of client-side caching. It copies no message. */
#pragma once

#include "delivery/subscriber.h"

/* Queues the commands that subscribe, and returns the number of replies that they will get. */
unsigned pubsub_greet(const struct inbox *inbox, struct subscriber *subscriber);
void pubsub_receive(struct inbox *inbox, struct subscriber *subscriber, const char *at, const char *end);
