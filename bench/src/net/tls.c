#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "net/resolver.h"

/* OpenSSL does its I/O through the transport, which knows when a receive would be wasted. */
static int bio_read(BIO *bio, char *bytes, size_t room, size_t *got) {
    enum io io = socket_receive(BIO_get_data(bio), bytes, room, got);
    BIO_clear_retry_flags(bio);
    if (io == IO_RETRY) BIO_set_retry_read(bio);
    return io == IO_OK;
}

static int bio_write(BIO *bio, const char *bytes, size_t length, size_t *sent) {
    enum io io = socket_send(BIO_get_data(bio), bytes, length, sent);
    BIO_clear_retry_flags(bio);
    if (io == IO_RETRY) BIO_set_retry_write(bio);
    return io == IO_OK;
}

static long bio_control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static struct transport *transport_of(const SSL *ssl) { return BIO_get_data(SSL_get_rbio(ssl)); }

static bool is_wrong_name(long result) {
    return result == X509_V_ERR_HOSTNAME_MISMATCH || result == X509_V_ERR_IP_ADDRESS_MISMATCH;
}

static struct transport *transport_being_verified(X509_STORE_CTX *store) {
    return transport_of(X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx()));
}

static int accept_other_name(int verified, X509_STORE_CTX *store) {
    if (verified || !is_wrong_name(X509_STORE_CTX_get_error(store))) return verified;
    const char *name = transport_being_verified(store)->other_name;
    X509 *certificate = X509_STORE_CTX_get0_cert(store);
    if (!name) return 0;
    int matches = host_is_numeric(name) ? X509_check_ip_asc(certificate, name, 0)
                                        : X509_check_host(certificate, name, 0, 0, NULL);
    if (matches == 1) X509_STORE_CTX_set_error(store, X509_V_OK);
    return matches == 1;
}

static int forgive_wrong_name(int verified, X509_STORE_CTX *store) {
    if (accept_other_name(verified, store)) return 1;
    if (!is_wrong_name(X509_STORE_CTX_get_error(store))) return 0;
    transport_being_verified(store)->wrong_name = true;
    X509_STORE_CTX_set_error(store, X509_V_OK);
    return 1;
}

static int keep_session(SSL *ssl, SSL_SESSION *session) {
    struct transport *transport = transport_of(ssl);
    tls_forget_session(transport);
    transport->session = session;
    return 1;
}

static const char *reason_of(unsigned long error) {
    const char *reason = ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    return reason ? reason : "unknown error";
}

static bool refuse(struct failure *failure, const char *flag, const char *value, const char *expected) {
    failure_set(failure, "%s %s: %s; expected %s", flag, value, reason_of(ERR_get_error()), expected);
    ERR_clear_error();
    return false;
}

/* OpenSSL parses a certificate's extensions at its first use, and hands them to other threads in a way that
 * ThreadSanitizer cannot follow. Done here, the threads only ever read them. */
static void parse_extensions(SSL_CTX *context) {
    STACK_OF(X509) *trusted = X509_STORE_get1_all_certs(SSL_CTX_get_cert_store(context));
    for (int i = 0; i < sk_X509_num(trusted); i++) X509_check_purpose(sk_X509_value(trusted, i), -1, 0);
    sk_X509_pop_free(trusted, X509_free);
}

static bool load_trust(SSL_CTX *context, const struct tls_options *options, struct failure *failure) {
    bool own = options->cacert || options->cacertdir;
    if (options->insecure) return true;
    if (options->cacert && !SSL_CTX_load_verify_file(context, options->cacert))
        return refuse(failure, "--cacert", options->cacert, "a PEM file of certificates");
    if (options->cacertdir &&
        (access(options->cacertdir, X_OK) != 0 || !SSL_CTX_load_verify_dir(context, options->cacertdir)))
        return FAIL(failure, "--cacertdir %s: expected a folder prepared by `openssl rehash`", options->cacertdir);
    if (!own) SSL_CTX_set_default_verify_paths(context);
    parse_extensions(context);
    /* Redis's own test certificates name no host, and redis-benchmark command lines rely on that passing. */
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, own && !options->verify_name ? forgive_wrong_name : accept_other_name);
    return true;
}

static bool load_identity(SSL_CTX *context, const struct tls_options *options, struct failure *failure) {
    if (!options->cert) return true;
    if (!SSL_CTX_use_certificate_chain_file(context, options->cert))
        return refuse(failure, "--cert", options->cert, "a PEM certificate");
    const char *key = options->key ? options->key : options->cert;
    if (!SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) || !SSL_CTX_check_private_key(context))
        return refuse(failure, "--key", key, "the PEM private key of --cert");
    return true;
}

bool tls_init(struct tls *tls, const struct options *all_options, struct failure *failure) {
    const struct tls_options *options = &all_options->tls;
    *tls = (struct tls){.options = options, .host = all_options->host};
    if (!options->enabled) return true;
    SSL_CTX *context = tls->context = SSL_CTX_new(TLS_client_method());
    tls->method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "transport");
    if (!context || !tls->method) return FAIL(failure, "OpenSSL did not start: %s", reason_of(ERR_get_error()));
    BIO_meth_set_read_ex(tls->method, bio_read);
    BIO_meth_set_write_ex(tls->method, bio_write);
    BIO_meth_set_ctrl(tls->method, bio_control);

    SSL_CTX_set_min_proto_version(context, options->version == TLS_1_3 ? TLS1_3_VERSION : TLS1_2_VERSION);
    SSL_CTX_set_max_proto_version(context, options->version == TLS_1_2 ? TLS1_2_VERSION : TLS1_3_VERSION);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_read_ahead(context, 1); /* one receive per batch of records, not two per record */
    if (options->resume) {
        SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL_STORE);
        SSL_CTX_sess_set_new_cb(context, keep_session);
    }
    if (options->ciphers && !SSL_CTX_set_cipher_list(context, options->ciphers))
        return refuse(failure, "--tls-ciphers", options->ciphers, "names from `openssl ciphers -s -tls1_2`");
    if (options->ciphersuites && !SSL_CTX_set_ciphersuites(context, options->ciphersuites))
        return refuse(failure, "--tls-ciphersuites", options->ciphersuites, "names from `openssl ciphers -s -tls1_3`");
    if (options->groups && !SSL_CTX_set1_groups_list(context, options->groups))
        return refuse(failure, "--tls-groups", options->groups, "groups that this OpenSSL has, such as X25519:P-256");
    return load_trust(context, options, failure) && load_identity(context, options, failure);
}

void tls_free(struct tls *tls) {
    SSL_CTX_free(tls->context);
    BIO_meth_free(tls->method);
}

void tls_begin(const struct tls *tls, struct transport *transport, const char *host) {
    SSL *ssl = transport->ssl = SSL_new(tls->context);
    BIO *bio = BIO_new(tls->method);
    if (!ssl || !bio) memory_exhausted();
    BIO_set_data(bio, transport);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    SSL_set_connect_state(ssl);

    const char *name = tls->options->sni && *tls->options->sni ? tls->options->sni : host;
    bool numeric = host_is_numeric(name);
    /* Most clusters announce bare addresses, while their certificate holds the name that users connect to. */
    transport->other_name = numeric && name == host ? tls->host : NULL;
    if (numeric) X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name);
    else X509_VERIFY_PARAM_set1_host(SSL_get0_param(ssl), name, 0);
    if (!numeric) SSL_set_tlsext_host_name(ssl, name);
    if (transport->session) SSL_set_session(ssl, transport->session);
    ERR_clear_error();
}

static enum io outcome(struct transport *transport, int result) {
    int kind = SSL_get_error(transport->ssl, result);
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE) return IO_RETRY;
    if (kind == SSL_ERROR_ZERO_RETURN) transport->error_number = 0;
    transport->tls_error = kind == SSL_ERROR_SSL ? ERR_peek_error() : 0;
    if (ERR_GET_REASON(transport->tls_error) == SSL_R_UNEXPECTED_EOF_WHILE_READING) transport->tls_error = 0;
    ERR_clear_error();
    return IO_ERROR;
}

enum io tls_handshake(struct transport *transport) {
    int result = SSL_do_handshake(transport->ssl);
    return result == 1 ? IO_OK : outcome(transport, result);
}

enum io tls_read(struct transport *transport, char *bytes, size_t room, size_t *got) {
    return SSL_read_ex(transport->ssl, bytes, room, got) ? IO_OK : outcome(transport, 0);
}

enum io tls_write(struct transport *transport, const char *bytes, size_t length, size_t *sent) {
    return SSL_write_ex(transport->ssl, bytes, length, sent) ? IO_OK : outcome(transport, 0);
}

bool tls_holds_more(const struct transport *transport) { return SSL_has_pending(transport->ssl); }

struct tls_facts tls_describe(const struct transport *transport) {
    SSL *ssl = transport->ssl;
    const char *group = SSL_group_to_name(ssl, (int)SSL_get_negotiated_group(ssl));
    return (struct tls_facts){SSL_get_version(ssl), SSL_get_cipher_name(ssl), group, SSL_session_reused(ssl)};
}

void tls_end(struct transport *transport) {
    /* Without a close_notify, both ends drop the session. */
    if (SSL_is_init_finished(transport->ssl)) SSL_shutdown(transport->ssl);
    SSL_free(transport->ssl);
    ERR_clear_error();
    transport->ssl = NULL;
}

void tls_forget_session(struct transport *transport) {
    SSL_SESSION_free(transport->session);
    transport->session = NULL;
}

static const char *remedy_for(int reason) {
    switch (reason) {
    case SSL_R_WRONG_VERSION_NUMBER:
    case SSL_R_PACKET_LENGTH_TOO_LONG: return "the port does not speak TLS: drop --tls, or use the TLS port";
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED: return "the server wants a client certificate: add --cert and --key";
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA: return "the server does not trust --cert";
    case SSL_R_TLSV1_ALERT_PROTOCOL_VERSION: return "the server lacks this version: change --tls-version";
    case SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE:
        return "check the cipher flags, and whether the server wants a client certificate (--cert and --key)";
    default: return "see the server's log";
    }
}

void tls_explain(const struct transport *transport, struct failure *failure) {
    int reason = ERR_GET_REASON(transport->tls_error);
    if (reason != SSL_R_CERTIFICATE_VERIFY_FAILED) {
        failure_set(failure, "TLS failed: %s; %s", reason_of(transport->tls_error), remedy_for(reason));
        return;
    }
    long result = SSL_get_verify_result(transport->ssl);
    failure_set(failure, "TLS certificate verification failed: %s; %s, or skip the check with --insecure",
                X509_verify_cert_error_string(result),
                is_wrong_name(result) ? "give the name in the certificate with -h or --sni"
                                      : "give its CA with --cacert");
}
