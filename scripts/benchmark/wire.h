/* What the benchmark's server and bare loop share: a non-blocking socket, plain or under TLS. */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>
#include <sys/types.h>

struct wire {
    int fd;
    SSL *ssl; /* NULL if plain */
};

_Noreturn void give_up(const char *action);

/* Exits, naming the action, unless it was done. */
static inline void must(bool done, const char *action) {
    if (!done) give_up(action);
}

size_t must_be_count(const char *text);

/* Allows as many sockets as the system does, and makes a write to a closed one an error, not a signal. */
void wire_prepare(void);
/* With read-ahead, so that a record takes one receive and not two. */
SSL_CTX *wire_tls(const SSL_METHOD *method);
/* `tls` is NULL for a plain wire. */
struct wire wire_open(int fd, SSL_CTX *tls);
void wire_close(struct wire *wire);

/* Each returns the bytes moved, 0 if it would block, or -1 if the connection is over. */
ssize_t wire_read(struct wire *wire, char *bytes, size_t room);
ssize_t wire_write(struct wire *wire, const char *bytes, size_t length);
/* For a plain wire only. */
ssize_t wire_write_file(struct wire *wire, int file, off_t offset, size_t length);

/* Whether TLS has read ahead, which epoll cannot know. */
static inline bool wire_holds_more(const struct wire *wire) { return wire->ssl && SSL_has_pending(wire->ssl); }
