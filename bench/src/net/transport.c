#include "net/transport.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "net/tls.h"

enum io transport_read(struct transport *transport, char *bytes, size_t room, size_t *got) {
    return transport->ssl ? tls_read(transport, bytes, room, got) : socket_receive(transport, bytes, room, got);
}

enum io transport_write(struct transport *transport, const char *bytes, size_t length, size_t *sent) {
    return transport->ssl ? tls_write(transport, bytes, length, sent) : socket_send(transport, bytes, length, sent);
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

void transport_explain(const struct transport *transport, bool has_replied, struct failure *failure) {
    int error = transport->error_number;
    if (transport->tls_error) {
        tls_explain(transport, failure);
    } else if (error == 0 || error == ECONNRESET || error == EPIPE) {
        failure_set(
            failure, "the server closed the connection%s",
            has_replied
                ? "; see its log (a proxy hangs up on a command that it does not support), or add --reconnect to go on"
            : transport->ssl ? " before any reply; if the port is plain, drop --tls; if it wants a client "
                               "certificate, add --cert and --key"
                             : " before any reply; " TRANSPORT_SUSPECTS_TLS);
    } else if (error == EPROTONOSUPPORT || error == ENOPROTOOPT) {
        failure_set(failure, "%s; drop --mptcp, or set the sysctl net.mptcp.enabled", strerror(error));
    } else {
        failure_set(failure, "%s; %s", strerror(error),
                    error == EADDRNOTAVAIL ? "the local ports may have run out: reconnect less often, or lower -c"
                    : error == EMFILE      ? "raise `ulimit -n`, or lower -c"
                                           : "check the address, and that the server is running");
    }
}
