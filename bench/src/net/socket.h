/* The socket of a transport, below any TLS. IO_RETRY means: wait for the socket, then call again. */
#pragma once

#include <openssl/types.h>
#include <stddef.h>
#include <sys/socket.h>

#include "base/failure.h"

enum io { IO_OK, IO_RETRY, IO_ERROR };

struct address {
    struct sockaddr_storage storage;
    socklen_t length;
};

/* Must not move while it is open: its TLS state points at it. */
struct transport {
    int fd; /* -1 while closed */
    SSL *ssl;
    /* The last receive came back short, so another would find nothing. Clear it when the socket is readable. */
    bool drained;
    bool wrong_name;
    const char *other_name; /* that the certificate may hold in place of the peer's own */
    int error_number;       /* after IO_ERROR; 0 if the peer closed, or if TLS failed */
    unsigned long tls_error;
    struct ssl_session_st *session; /* kept over a close, for --tls-resume */
};

/* IO_OK means begun: once the socket is writable, socket_connected() tells the outcome. */
enum io socket_connect(struct transport *transport, const struct address *address, bool multipath);
enum io socket_connected(struct transport *transport);
enum io socket_receive(struct transport *transport, char *bytes, size_t room, size_t *got);
enum io socket_send(struct transport *transport, const char *bytes, size_t length, size_t *sent);
