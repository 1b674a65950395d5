#include "net/resolver.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* Shared by the asker and the thread that answers. The second to let go frees it. */
struct resolution {
    struct endpoint endpoint;
    struct failure failure;
    atomic_bool let_go;
};

bool host_is_numeric(const char *host) {
    struct in6_addr unused;
    return inet_pton(AF_INET, host, &unused) == 1 || inet_pton(AF_INET6, host, &unused) == 1;
}

bool resolver_wait(struct endpoint *endpoint, struct failure *failure) {
    struct addrinfo *found, hints = {.ai_family = endpoint->family, .ai_socktype = SOCK_STREAM};
    char service[8];
    snprintf(service, sizeof service, "%u", endpoint->port);
    int error = getaddrinfo(endpoint->host, service, &hints, &found);
    if (error) return FAIL(failure, "%s; check the host name", gai_strerror(error));
    for (struct addrinfo *at = found; at && endpoint->address_count < HOST_ADDRESSES; at = at->ai_next) {
        struct address *address = &endpoint->addresses[endpoint->address_count++];
        memcpy(&address->storage, at->ai_addr, at->ai_addrlen);
        address->length = at->ai_addrlen;
    }
    freeaddrinfo(found);
    return true;
}

void resolver_abandon(struct resolution *pending) {
    if (pending && atomic_exchange(&pending->let_go, true)) free(pending);
}

static void *answer(void *argument) {
    struct resolution *resolution = argument;
    resolver_wait(&resolution->endpoint, &resolution->failure);
    resolver_abandon(resolution);
    return NULL;
}

static enum io ask(struct resolution **pending, const struct endpoint *endpoint, struct failure *failure) {
    struct resolution *resolution = memory_new(1, sizeof *resolution);
    resolution->endpoint = *endpoint;
    pthread_t thread;
    int error = pthread_create(&thread, NULL, answer, resolution);
    if (error) {
        free(resolution);
        failure_set(failure, "cannot start a thread to look the name up: %s; lower --threads", strerror(error));
        return IO_ERROR;
    }
    pthread_detach(thread);
    *pending = resolution;
    return IO_RETRY;
}

enum io resolver_poll(struct resolution **pending, struct endpoint *endpoint, struct failure *failure) {
    if (endpoint->address_count) return IO_OK;
    if (!*pending) return ask(pending, endpoint, failure);
    if (!atomic_load(&(*pending)->let_go)) return IO_RETRY;
    *endpoint = (*pending)->endpoint;
    *failure = (*pending)->failure;
    free(*pending);
    *pending = NULL;
    return endpoint->address_count ? IO_OK : IO_ERROR;
}
