#include "resp/hang_up.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "net/transport.h"

static bool answers_ping(const struct address *address) {
    static const char ping[] = "*1\r\n$4\r\nPING\r\n";
    const struct timeval patience = {.tv_sec = 1};
    int fd = socket(address->storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return false;
    char first = '\0';
    bool answered = setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
                    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
                    connect(fd, (const struct sockaddr *)&address->storage, address->length) == 0 &&
                    send(fd, ping, sizeof ping - 1, MSG_NOSIGNAL) > 0 && recv(fd, &first, 1, 0) == 1;
    close(fd);
    return answered && (first == '+' || first == '-'); /* an error, such as NOAUTH, is plain text too */
}

void hang_up_explain(const struct topology *topology, struct failure *failure) {
    char *remedy = strstr(failure->text, TRANSPORT_SUSPECTS_TLS);
    if (!remedy || topology->count == 0) return;
    for (unsigned i = 0; i < topology->nodes[0].endpoint.address_count; i++) {
        if (!answers_ping(&topology->nodes[0].endpoint.addresses[i])) continue;
        snprintf(
            remedy, sizeof failure->text - (size_t)(remedy - failure->text), "%s",
            "it answers PING, so it may be a proxy that hangs up on what it does not support, such as PING_INLINE, "
            "-3, --dbnum or --cluster; choose other commands with -t, or drop the flag");
        return;
    }
}
