/* The yardstick: the least that a GET benchmark can do. It patches keys, sends, receives, finds each reply's end and
 * records its latency, with one send and one receive for a batch.
 *
 *     benchmark-bare-loop PORT CONNECTIONS PIPELINE SECONDS plain|tls
 *
 * It connects to 127.0.0.1 only, and trusts the server: every reply is taken for a bulk string. */
#include <fcntl.h>
#include <hdr/hdr_histogram.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/random.h"
#include "wire.h"

static const char request[] = "*2\r\n$3\r\nGET\r\n$16\r\nkey:000000000000\r\n";
enum { REQUEST_BYTES = sizeof request - 1, KEYS = 1000000, KEY_DIGITS = 6, EVENTS = 256 };

struct connection {
    struct wire wire;
    uint64_t sent_at;
    size_t awaited, number, body_left;
};

struct loop {
    size_t pipeline;
    char *batch;
    struct random random;
    struct hdr_histogram *latency;
    char input[64 << 10];
};

static void send_batch(struct loop *loop, struct connection *connection, uint64_t now) {
    size_t length = loop->pipeline * REQUEST_BYTES;
    for (size_t end = REQUEST_BYTES; end <= length; end += REQUEST_BYTES) {
        uint32_t key = (uint32_t)random_below(&loop->random, KEYS);
        for (size_t digit = 0; digit < KEY_DIGITS; digit++, key /= 10)
            loop->batch[end - 3 - digit] = (char)('0' + key % 10);
    }
    connection->awaited = loop->pipeline;
    connection->sent_at = now;
    must(wire_write(&connection->wire, loop->batch, length) == (ssize_t)length, "send a batch in one write");
}

static void record_replies(struct loop *loop, struct connection *connection, size_t length, uint64_t now) {
    size_t number = connection->number, body_left = connection->body_left;
    int64_t latency = (int64_t)((now - connection->sent_at) / MICROSECOND);
    for (const char *at = loop->input, *end = at + length; at < end;) {
        if (!body_left) {
            char byte = *at++;
            if (byte >= '0') number = number * 10 + (size_t)(byte - '0');
            else if (byte == '\n') body_left = number + 2, number = 0;
            continue;
        }
        size_t taken = body_left < (size_t)(end - at) ? body_left : (size_t)(end - at);
        at += taken;
        body_left -= taken;
        if (body_left) break;
        hdr_record_value(loop->latency, latency);
        connection->awaited--;
    }
    connection->number = number;
    connection->body_left = body_left;
}

static void receive(struct loop *loop, struct connection *connection, uint64_t *now) {
    ssize_t got;
    do {
        got = wire_read(&connection->wire, loop->input, sizeof loop->input);
        must(got >= 0, "receive");
        *now = clock_now();
        record_replies(loop, connection, (size_t)got, *now);
    } while (got > 0 && connection->awaited && wire_holds_more(&connection->wire));
    if (!connection->awaited) send_batch(loop, connection, *now);
}

static void open_connection(struct connection *connection, size_t port, SSL_CTX *tls, int epoll) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    must(fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0, "connect");
    connection->wire = wire_open(fd, tls);
    must(!tls || SSL_connect(connection->wire.ssl) == 1, "shake hands");
    must(fcntl(fd, F_SETFL, O_NONBLOCK) == 0 &&
             epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = connection}}) == 0,
         "watch a socket");
}

int main(int argc, char **argv) {
    static struct loop loop;
    if (argc != 6) {
        fputs("usage: benchmark-bare-loop PORT CONNECTIONS PIPELINE SECONDS plain|tls\n", stderr);
        return 2;
    }
    wire_prepare();
    size_t port = must_be_count(argv[1]), count = must_be_count(argv[2]), seconds = must_be_count(argv[4]);
    SSL_CTX *tls = strcmp(argv[5], "tls") == 0 ? wire_tls(TLS_client_method()) : NULL;
    loop.pipeline = must_be_count(argv[3]);
    loop.batch = calloc(loop.pipeline, REQUEST_BYTES);
    struct connection *connections = calloc(count, sizeof *connections);
    must(loop.batch && connections && hdr_init(1, 3600 * SECOND / MICROSECOND, 3, &loop.latency) == 0, "allocate");
    for (size_t i = 0; i < loop.pipeline; i++) memcpy(loop.batch + i * REQUEST_BYTES, request, REQUEST_BYTES);

    int epoll = epoll_create1(0);
    for (size_t i = 0; i < count; i++) open_connection(&connections[i], port, tls, epoll);
    uint64_t now = clock_now(), deadline = now + seconds * SECOND;
    for (size_t i = 0; i < count; i++) send_batch(&loop, &connections[i], now);
    while (now < deadline) {
        struct epoll_event events[EVENTS];
        int ready = epoll_wait(epoll, events, EVENTS, -1);
        for (int i = 0; i < ready; i++) receive(&loop, events[i].data.ptr, &now);
    }
    printf("%" PRId64 " replies, median %" PRId64 " us\n", loop.latency->total_count,
           hdr_value_at_percentile(loop.latency, 50));
    free(connections);
    return 0;
}
