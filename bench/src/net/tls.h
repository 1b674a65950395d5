/* TLS for a transport, on OpenSSL. One `struct tls` serves all threads. */
#pragma once

#include <openssl/bio.h>

#include "net/socket.h"
#include "options/options.h"

struct tls {
    const struct tls_options *options;
    const char *host; /* of -h */
    SSL_CTX *context; /* NULL without TLS */
    BIO_METHOD *method;
};

struct tls_facts {
    const char *version, *cipher, *group; /* valid until tls_free(); NULL without TLS */
    bool resumed;
};

/* Loads the certificates. After a failure too, call tls_free(). */
bool tls_init(struct tls *tls, const struct options *options, struct failure *failure);
void tls_free(struct tls *tls);

/* On a connected transport; then call tls_handshake() until it stops returning IO_RETRY. */
void tls_begin(const struct tls *tls, struct transport *transport, const char *host);
enum io tls_handshake(struct transport *transport);
struct tls_facts tls_describe(const struct transport *transport);

/* For transport.c. */
enum io tls_read(struct transport *transport, char *bytes, size_t room, size_t *got);
enum io tls_write(struct transport *transport, const char *bytes, size_t length, size_t *sent);
bool tls_holds_more(const struct transport *transport);
void tls_end(struct transport *transport);
void tls_forget_session(struct transport *transport);
void tls_explain(const struct transport *transport, struct failure *failure);
