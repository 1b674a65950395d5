#include "transport.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "tls.h"

static enum io failed(struct transport *transport, int error_number) {
    if (error_number == EAGAIN) return IO_RETRY;
    transport->error_number = error_number;
    transport->tls_error = 0;
    return IO_ERROR;
}

enum io transport_connect(struct transport *transport, const struct address *address) {
    int family = address->storage.ss_family, on = 1;
    transport->drained = false;
    transport->fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (transport->fd < 0) return failed(transport, errno);
    if (family != AF_UNIX) setsockopt(transport->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (connect(transport->fd, (const struct sockaddr *)&address->storage, address->length) == 0 ||
        errno == EINPROGRESS)
        return IO_OK;
    return failed(transport, errno); /* IO_RETRY: a Unix socket's backlog is full */
}

enum io transport_connected(struct transport *transport) {
    int error_number = 0;
    socklen_t size = sizeof error_number;
    if (getsockopt(transport->fd, SOL_SOCKET, SO_ERROR, &error_number, &size) != 0) error_number = errno;
    return error_number ? failed(transport, error_number) : IO_OK;
}

enum io transport_receive(struct transport *transport, char *bytes, size_t room, size_t *got) {
    if (transport->drained) return IO_RETRY;
    ssize_t count = recv(transport->fd, bytes, room, 0);
    if (count <= 0) return failed(transport, count < 0 ? errno : 0);
    *got = (size_t)count;
    transport->drained = *got < room;
    return IO_OK;
}

enum io transport_send(struct transport *transport, const char *bytes, size_t length, size_t *sent) {
    ssize_t count = send(transport->fd, bytes, length, MSG_NOSIGNAL);
    if (count < 0) return failed(transport, errno);
    *sent = (size_t)count;
    return IO_OK;
}

enum io transport_read(struct transport *transport, char *bytes, size_t room, size_t *got) {
    return transport->ssl ? tls_read(transport, bytes, room, got) : transport_receive(transport, bytes, room, got);
}

enum io transport_write(struct transport *transport, const char *bytes, size_t length, size_t *sent) {
    return transport->ssl ? tls_write(transport, bytes, length, sent) : transport_send(transport, bytes, length, sent);
}

bool transport_may_hold_more(const struct transport *transport) {
    return !transport->drained || (transport->ssl && tls_holds_more(transport));
}

void transport_close(struct transport *transport) {
    if (transport->ssl) tls_end(transport);
    if (transport->fd >= 0) close(transport->fd);
    transport->fd = -1;
}

void transport_free(struct transport *transport) {
    transport_close(transport);
    tls_forget_session(transport);
}

void transport_explain(const struct transport *transport, bool heard, struct failure *failure) {
    int error = transport->error_number;
    if (transport->tls_error) {
        tls_explain(transport, failure);
    } else if (error == 0 || error == ECONNRESET || error == EPIPE) {
        failure_set(failure, "the server closed the connection%s",
                    heard            ? "; see its log, or add --reconnect to go on"
                    : transport->ssl ? " before any reply; if the port is plain, drop --tls; if it wants a client "
                                       "certificate, add --cert and --key"
                                     : " before any reply; if the port speaks TLS, add --tls");
    } else {
        failure_set(failure, "%s; %s", strerror(error),
                    error == EADDRNOTAVAIL ? "the local ports may have run out: reconnect less often, or lower -c"
                    : error == EMFILE      ? "raise `ulimit -n`, or lower -c"
                                           : "check the address, and that the server is running");
    }
}
