/* The channels or streams of a test that has subscribers: their names, and who listens to which. */
#pragma once

#include "command/description.h"
#include "command/share.h"
#include "options/options.h"

enum delivery {
    DELIVERY_NONE,
    DELIVERY_COUNTED, /* subscribers beside any other test: its messages carry no stamp, and are only counted */
    DELIVERY_PUBSUB,
    DELIVERY_STREAM,
};

#define STREAM_GROUP "respmeter"
#define LISTENER_USER "respmeter-listener-"

/* Here a subscriber is also a consumer of a stream, and a channel is also a stream. */
struct channels {
    enum delivery delivery;
    const char *prefix;
    uint64_t first, count;
    uint64_t subscribers, each; /* a subscriber has `each` channels */
};

struct channels channels_of(enum delivery delivery, const struct options *options);
/* The template of the command that sends a message, in which __prefix__ is the channels' prefix. */
void channels_write_template(const struct channels *channels, const struct options *options, struct buffer *line);
void channels_write_name(const struct channels *channels, uint64_t channel, struct buffer *name);
/* A glob that matches that channel and no other. */
void channels_write_pattern(const struct channels *channels, uint64_t channel, struct buffer *pattern);
const char *channels_subscribe_command(const struct options *options);
/* Notes what the subscribers send. */
void channels_describe(const struct channels *channels, const struct options *options, struct description *description);

static inline bool channels_are_timed(const struct channels *channels) { return channels->delivery >= DELIVERY_PUBSUB; }

/* Channels count from 0 here, whatever their names. */
static inline uint64_t channels_nth(const struct channels *channels, uint64_t subscriber, uint64_t nth) {
    return (subscriber * channels->each + nth) % channels->count;
}

/* How often a message to that channel should arrive. */
static inline uint64_t channels_copies(const struct channels *channels, uint64_t channel) {
    if (channels->delivery == DELIVERY_STREAM) return 1;
    return share_size(channels->subscribers * channels->each, channels->count, channel);
}
