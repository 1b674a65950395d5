/* Turns a host and a port into addresses. A name server can take seconds, so a worker asks on a thread aside. */
#pragma once

#include <stdint.h>

#include "net/socket.h"

enum { HOST_SIZE = 256, HOST_ADDRESSES = 4 };

struct endpoint {
    char host[HOST_SIZE];
    uint16_t port;
    int family;
    struct address addresses[HOST_ADDRESSES];
    unsigned address_count; /* 0 until it is resolved */
};

bool host_is_numeric(const char *host);

/* Waits for the answer, which for a numeric host takes no time. */
bool resolver_wait(struct endpoint *endpoint, struct failure *failure);

/* Never waits: call it until it stops returning IO_RETRY. `*pending` starts as NULL, and holds the open question. */
struct resolution;
enum io resolver_poll(struct resolution **pending, struct endpoint *endpoint, struct failure *failure);
/* Gives up on a question. Takes NULL. */
void resolver_abandon(struct resolution *pending);
