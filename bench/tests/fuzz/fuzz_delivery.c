/* Whatever a subscriber or a stream's consumer is sent, it counts and acknowledges the same wherever that is cut. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "delivery/pubsub.h"
#include "delivery/stream.h"
#include "require.h"

enum { CLIENTS = 2, MARK = 0x4d4 };

struct outcome {
    uint64_t delivered, duplicated, timed;
    struct buffer ids;
};

/* The loop's failure names the node. */
static struct topology *one_node(const struct options *options) {
    static struct topology topology;
    struct failure failure = {0};
    REQUIRE(topology.count || topology_init(&topology, options, &failure));
    return &topology;
}

/* Each piece gets a block of its own size, so that AddressSanitizer sees a read past it. */
static struct outcome receive(enum delivery delivery, const char *bytes, size_t length, struct random *cuts) {
    static const struct options options = {.host = "127.0.0.1", .port = 1, .clients = CLIENTS};
    struct channels channels = {.delivery = delivery};
    struct loop loop = {.now = SECOND};
    struct slice slice = {0};
    struct window window = {.loop = &loop, .slice = &slice};
    struct inbox inbox = {.options = &options, .channels = &channels, .window = &window, .stamping.mark = MARK};
    struct streams streams = {.inbox = &inbox};
    struct connections set = {.loop = &loop, .topology = one_node(&options)};
    uint32_t sequences[CLIENTS] = {0};
    struct subscriber subscriber = {.connection.set = &set, .next_sequences = sequences};

    bool listens = true;
    for (size_t at = 0, size; listens && at < length && !failure_is_set(&loop.failure); at += size) {
        size = cuts ? 1 + random_below(cuts, 40) : length;
        if (size > length - at) size = length - at;
        char *piece = memcpy(memory_new(size, 1), bytes + at, size);
        if (delivery == DELIVERY_STREAM) listens = stream_receive(&streams, &subscriber, piece, piece + size);
        else pubsub_receive(&inbox, &subscriber, piece, piece + size);
        free(piece);
    }
    struct hdr_histogram *latency = window.details.timings[TIMING_DELIVERY];
    struct outcome outcome = {slice.tally.counts[COUNT_DELIVERED], slice.tally.counts[COUNT_DUPLICATED],
                              latency ? (uint64_t)latency->total_count : 0, .ids = {0}};
    buffer_append(&outcome.ids, subscriber.ids.bytes, subscriber.ids.length);
    buffer_free(&subscriber.ids);
    buffer_free(&subscriber.reply);
    streams_forget_entries(&streams);
    details_free(&window.details);
    return outcome;
}

/* A consumer keeps a bit for each number up to the highest, so high numbers would only take time. */
static void lower_sequences(char *bytes, size_t length) {
    for (size_t at = 0; at + STAMP_SIZE <= length; at++) {
        struct stamp stamp = stamp_read(bytes + at);
        if (stamp.mark != MARK || stamp.client >= CLIENTS) continue;
        uint64_t numbers[2];
        stamp.sequence %= 1 << 16;
        stamp_pack(stamp, numbers);
        memcpy(bytes + at, numbers, STAMP_SIZE);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    struct buffer input = {0};
    buffer_append(&input, bytes, length);
    lower_sequences(input.bytes, length);
    for (enum delivery delivery = DELIVERY_COUNTED; delivery <= DELIVERY_STREAM; delivery++) {
        struct random cuts = {length};
        struct outcome whole = receive(delivery, input.bytes, length, NULL);
        struct outcome cut = receive(delivery, input.bytes, length, &cuts);
        REQUIRE(whole.delivered == cut.delivered && whole.duplicated == cut.duplicated && whole.timed == cut.timed);
        REQUIRE(whole.timed == (delivery == DELIVERY_COUNTED ? 0 : whole.delivered));
        REQUIRE(whole.ids.length == cut.ids.length);
        REQUIRE(!whole.ids.length || memcmp(whole.ids.bytes, cut.ids.bytes, cut.ids.length) == 0);
        buffer_free(&whole.ids);
        buffer_free(&cut.ids);
    }
    buffer_free(&input);
    return 0;
}
