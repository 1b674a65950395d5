/* Under --retries: holds failed requests, and sends them again. A held request keeps its place in its client's
 * pipeline, and the time of its first write, so its latency covers every attempt and pause. */
#pragma once

#include "request/sender.h"

struct retry {
    struct request request;
    struct pipeline *pipeline; /* on which it failed */
    uint64_t due;
};

/* Its holder fills in `sender`. */
struct retrier {
    struct sender *sender;
    struct retry *held;
    size_t count, capacity;
};

/* For a request that met this error reply, or with NULL lost its connection. Returns whether it will go out again,
 * and if so its job waits for one more reply. */
bool retrier_take(struct retrier *retrier, struct pipeline *pipeline, const struct request *request, const char *error);
/* Call it after each sweep of the connections, whose timer it shares. */
void retrier_send_due(struct retrier *retrier);
void retrier_free(struct retrier *retrier);
