#include "wire.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

_Noreturn void give_up(const char *action) {
    fprintf(stderr, "%s: cannot %s: %s\n", program_invocation_short_name, action, strerror(errno));
    ERR_print_errors_fp(stderr);
    exit(1);
}

size_t must_be_count(const char *text) {
    char *end;
    long count = strtol(text, &end, 10);
    errno = EINVAL;
    must(count > 0 && count <= 1L << 30 && !*end, "read a count from 1 to 2^30");
    return (size_t)count;
}

void wire_prepare(void) {
    struct rlimit files;
    must(getrlimit(RLIMIT_NOFILE, &files) == 0, "read the limit on files");
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    signal(SIGPIPE, SIG_IGN);
}

SSL_CTX *wire_tls(const SSL_METHOD *method) {
    SSL_CTX *tls = SSL_CTX_new(method);
    must(tls, "set up TLS");
    SSL_CTX_set_read_ahead(tls, 1);
    SSL_CTX_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    return tls;
}

struct wire wire_open(int fd, SSL_CTX *tls) {
    int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    struct wire wire = {fd, tls ? SSL_new(tls) : NULL};
    must(!tls || (wire.ssl && SSL_set_fd(wire.ssl, fd)), "start TLS");
    return wire;
}

void wire_close(struct wire *wire) {
    SSL_free(wire->ssl);
    ERR_clear_error();
    close(wire->fd);
}

static ssize_t plain_result(ssize_t count) {
    if (count > 0) return count;
    return count < 0 && errno == EAGAIN ? 0 : -1;
}

static ssize_t tls_result(const SSL *ssl, int count) {
    if (count > 0) return count;
    int error = SSL_get_error(ssl, count);
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? 0 : -1;
}

ssize_t wire_read(struct wire *wire, char *bytes, size_t room) {
    if (wire->ssl) return tls_result(wire->ssl, SSL_read(wire->ssl, bytes, (int)room));
    return plain_result(recv(wire->fd, bytes, room, 0));
}

ssize_t wire_write(struct wire *wire, const char *bytes, size_t length) {
    if (wire->ssl) return tls_result(wire->ssl, SSL_write(wire->ssl, bytes, (int)length));
    return plain_result(send(wire->fd, bytes, length, 0));
}

ssize_t wire_write_file(struct wire *wire, int file, off_t offset, size_t length) {
    return plain_result(sendfile(wire->fd, file, &offset, length));
}
