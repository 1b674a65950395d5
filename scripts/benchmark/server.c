/* A RESP server that stores nothing and gives prebuilt replies, so that the clients have the work.
 *
 *     benchmark-server VALUE_BYTES [PEM]
 *
 * It listens on a free port of 127.0.0.1, and prints the port. For each line on standard input it prints the load
 * requests that it has served, and the connections that have sent one. It exits when that input closes. */
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "requests.h"
#include "wire.h"

enum { LIST_LENGTH = 100, EVENTS = 256, INPUT_BYTES = 256 << 10, LARGE_BYTES = 64 << 10 };

struct text {
    char *bytes;
    size_t length, capacity;
};

struct client {
    struct wire wire;
    struct request_reader reader;
    const char *unsent; /* in a prebuilt reply, or in `batch` */
    size_t unsent_length;
    struct text batch;
    bool blocked, loads, from_file;
};

struct server {
    int epoll, listener;
    int value_file; /* holds GET's reply */
    SSL_CTX *tls;
    struct text replies[COMMANDS];
    size_t served, loaders;
    char input[INPUT_BYTES];
};

static char *extend(struct text *text, size_t extra) {
    if (text->length + extra >= text->capacity) {
        text->capacity = 2 * (text->length + extra) + 1;
        char *grown = realloc(text->bytes, text->capacity);
        must(grown, "allocate");
        text->bytes = grown;
    }
    text->length += extra;
    return text->bytes + text->length - extra;
}

static void append(struct text *text, const char *words) {
    size_t length = strlen(words);
    memcpy(extend(text, length), words, length + 1);
}

static void append_header(struct text *text, char type, size_t number) {
    char line[32];
    snprintf(line, sizeof line, "%c%zu\r\n", type, number);
    append(text, line);
}

static void append_value(struct text *text, size_t size) {
    append_header(text, '$', size);
    memset(extend(text, size), 'v', size);
    append(text, "\r\n");
}

static void build_replies(struct text *replies, size_t size) {
    enum { LARGEST_ELEMENT = 1024 };
    append_value(&replies[COMMAND_GET], size);
    append_header(&replies[COMMAND_LRANGE], '*', LIST_LENGTH);
    for (int i = 0; i < LIST_LENGTH; i++)
        append_value(&replies[COMMAND_LRANGE], size < LARGEST_ELEMENT ? size : LARGEST_ELEMENT);
    append(&replies[COMMAND_SET], "+OK\r\n");
    append(&replies[COMMAND_PING], "+PONG\r\n");
    append(&replies[COMMAND_CONFIG], "*2\r\n$4\r\nname\r\n$2\r\nno\r\n");
    append(&replies[COMMAND_OTHER], "+OK\r\n");
}

static void watch(const struct server *server, int operation, int fd, uint32_t events, void *owner) {
    struct epoll_event event = {.events = events};
    event.data.ptr = owner;
    must(epoll_ctl(server->epoll, operation, fd, &event) == 0, "watch a file");
}

static void answer(struct server *server, struct client *client, const char *at, const char *end) {
    client->batch.length = 0;
    while (at < end) {
        struct request_run run = requests_take(&client->reader, &at, end);
        if (!run.count) break;
        if (run.command <= COMMAND_LRANGE) {
            server->served += run.count;
            server->loaders += !client->loads;
            client->loads = true;
        }
        const struct text *reply = &server->replies[run.command];
        /* A lone reply, which may be a megabyte, is sent from where it lies. */
        if (client->batch.length || run.count > 1 || at < end) {
            char *out = extend(&client->batch, run.count * reply->length);
            for (size_t i = 0; i < run.count; i++) out = mempcpy(out, reply->bytes, reply->length);
            reply = &client->batch;
        }
        client->from_file = reply == &server->replies[COMMAND_GET] && reply->length >= LARGE_BYTES && !server->tls;
        client->unsent = reply->bytes;
        client->unsent_length = reply->length;
    }
}

/* From a file, the kernel sends a large value without copying it. Otherwise the server would cost more than a client.
 */
static ssize_t send_some(const struct server *server, struct client *client) {
    if (!client->from_file) return wire_write(&client->wire, client->unsent, client->unsent_length);
    off_t offset = client->unsent - server->replies[COMMAND_GET].bytes;
    return wire_write_file(&client->wire, server->value_file, offset, client->unsent_length);
}

static bool flush(const struct server *server, struct client *client) {
    ssize_t sent = 0;
    while (client->unsent_length) {
        sent = send_some(server, client);
        if (sent <= 0) break;
        client->unsent += sent;
        client->unsent_length -= (size_t)sent;
    }
    bool blocked = client->unsent_length > 0;
    if (blocked != client->blocked) watch(server, EPOLL_CTL_MOD, client->wire.fd, blocked ? EPOLLOUT : EPOLLIN, client);
    client->blocked = blocked;
    return sent >= 0;
}

/* Returns whether the connection is still open. */
static bool serve(struct server *server, struct client *client) {
    if (client->blocked && !flush(server, client)) return false;
    for (bool more = true; more && !client->blocked; more = wire_holds_more(&client->wire)) {
        ssize_t got = wire_read(&client->wire, server->input, sizeof server->input);
        if (got <= 0) return got == 0;
        answer(server, client, server->input, server->input + got);
        if (!flush(server, client)) return false;
    }
    return true;
}

static void admit(const struct server *server) {
    int fd = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK);
    struct client *client = calloc(1, sizeof *client);
    must(fd >= 0 && client, "accept a connection");
    client->wire = wire_open(fd, server->tls);
    if (server->tls) SSL_set_accept_state(client->wire.ssl);
    watch(server, EPOLL_CTL_ADD, fd, EPOLLIN, client);
}

static void dismiss(struct client *client) {
    wire_close(&client->wire);
    free(client->batch.bytes);
    free(client);
}

static void report(const struct server *server) {
    char byte;
    if (read(STDIN_FILENO, &byte, 1) != 1) exit(0);
    if (byte == '\n') dprintf(STDOUT_FILENO, "%zu %zu\n", server->served, server->loaders);
}

static SSL_CTX *load_tls(const char *pem) {
    SSL_CTX *tls = wire_tls(TLS_server_method());
    /* One suite, so that every client pays for the same cipher. */
    must(SSL_CTX_set_min_proto_version(tls, TLS1_3_VERSION) &&
             SSL_CTX_set_ciphersuites(tls, "TLS_AES_256_GCM_SHA384") && SSL_CTX_use_certificate_chain_file(tls, pem) &&
             SSL_CTX_use_PrivateKey_file(tls, pem, SSL_FILETYPE_PEM),
         "load the certificate and key");
    return tls;
}

static int listen_on_loopback(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    must(fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, 65535) == 0 &&
             getsockname(fd, (struct sockaddr *)&address, &size) == 0,
         "listen");
    dprintf(STDOUT_FILENO, "%d\n", ntohs(address.sin_port));
    return fd;
}

int main(int argc, char **argv) {
    static struct server server;
    if (argc < 2 || argc > 3) {
        fputs("usage: benchmark-server VALUE_BYTES [PEM]\n", stderr);
        return 2;
    }
    wire_prepare();
    build_replies(server.replies, must_be_count(argv[1]));
    const struct text *value = &server.replies[COMMAND_GET];
    server.value_file = memfd_create("value", 0);
    must(write(server.value_file, value->bytes, value->length) == (ssize_t)value->length, "store the value");
    server.tls = argc == 3 ? load_tls(argv[2]) : NULL;
    server.listener = listen_on_loopback();
    server.epoll = epoll_create1(0);
    watch(&server, EPOLL_CTL_ADD, server.listener, EPOLLIN, &server.listener);
    watch(&server, EPOLL_CTL_ADD, STDIN_FILENO, EPOLLIN, NULL);
    for (;;) {
        struct epoll_event events[EVENTS];
        int count = epoll_wait(server.epoll, events, EVENTS, -1);
        for (int i = 0; i < count; i++) {
            void *owner = events[i].data.ptr;
            if (!owner) report(&server);
            else if (owner == &server.listener) admit(&server);
            else if (!serve(&server, owner)) dismiss(owner);
        }
    }
}
