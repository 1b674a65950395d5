#include "net/socket.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

enum { MULTIPATH_TCP = 262 }; /* IPPROTO_MPTCP, which glibc lacks before 2.32 */

static enum io failed(struct transport *transport, int error_number) {
    if (error_number == EAGAIN) return IO_RETRY;
    transport->error_number = error_number;
    transport->tls_error = 0;
    return IO_ERROR;
}

enum io socket_connect(struct transport *transport, const struct address *address, bool multipath) {
    int family = address->storage.ss_family, on = 1;
    transport->drained = false;
    transport->fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, multipath ? MULTIPATH_TCP : 0);
    if (transport->fd < 0) return failed(transport, errno);
    if (family != AF_UNIX) setsockopt(transport->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (connect(transport->fd, (const struct sockaddr *)&address->storage, address->length) == 0 ||
        errno == EINPROGRESS)
        return IO_OK;
    return failed(transport, errno); /* IO_RETRY: a Unix socket's backlog is full */
}

enum io socket_connected(struct transport *transport) {
    int error_number = 0;
    socklen_t size = sizeof error_number;
    if (getsockopt(transport->fd, SOL_SOCKET, SO_ERROR, &error_number, &size) != 0) error_number = errno;
    return error_number ? failed(transport, error_number) : IO_OK;
}

enum io socket_receive(struct transport *transport, char *bytes, size_t room, size_t *got) {
    if (transport->drained) return IO_RETRY;
    ssize_t count = recv(transport->fd, bytes, room, 0);
    if (count <= 0) return failed(transport, count < 0 ? errno : 0);
    *got = (size_t)count;
    transport->drained = *got < room;
    return IO_OK;
}

enum io socket_send(struct transport *transport, const char *bytes, size_t length, size_t *sent) {
    ssize_t count = send(transport->fd, bytes, length, MSG_NOSIGNAL);
    if (count < 0) return failed(transport, errno);
    *sent = (size_t)count;
    return IO_OK;
}
