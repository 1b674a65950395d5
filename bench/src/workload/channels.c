#include "workload/channels.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"

struct channels channels_of(enum delivery delivery, const struct options *options) {
    const struct delivery_options *given = &options->delivery;
    bool streams = delivery == DELIVERY_STREAM;
    uint64_t subscribers = streams ? given->consumers : given->subscribers;
    const char *usual = streams ? "respmeter:stream:" : given->mode == SUBSCRIBE_TRACKING ? "" : "respmeter:channel:";
    return (struct channels){
        .delivery = delivery == DELIVERY_NONE && subscribers ? DELIVERY_COUNTED : delivery,
        .prefix = given->prefix ? given->prefix : usual,
        .first = given->first_channel,
        .count = given->channels,
        .subscribers = (subscribers || !delivery) ? subscribers : given->channels,
        .each = streams ? 1 : given->channels_each,
    };
}

void channels_write_template(const struct channels *channels, const struct options *options, struct buffer *line) {
    bool streams = channels->delivery == DELIVERY_STREAM;
    const char *publish = options->delivery.mode == SUBSCRIBE_SHARD ? "SPUBLISH" : "PUBLISH";
    buffer_printf(line, "%s __prefix____int:%" PRIu64 "-%" PRIu64 "__ %s__data__", streams ? "XADD" : publish,
                  channels->first, channels->first + channels->count - 1, streams ? "* m " : "");
}

void channels_write_name(const struct channels *channels, uint64_t channel, struct buffer *name) {
    buffer_printf(name, "%s%" PRIu64, channels->prefix, channels->first + channel);
}

void channels_write_pattern(const struct channels *channels, uint64_t channel, struct buffer *pattern) {
    for (const char *at = channels->prefix; *at; at++)
        buffer_printf(pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, channels->first + channel);
    buffer_printf(pattern, "[%c]%s", digits[0], digits + 1);
}

const char *channels_subscribe_command(const struct options *options) {
    int mode = options->delivery.mode;
    return mode == SUBSCRIBE_SHARD ? "SSUBSCRIBE" : mode == SUBSCRIBE_PATTERN ? "PSUBSCRIBE" : "SUBSCRIBE";
}

static void describe(struct description *description, const char *command, const char *subcommand) {
    struct word words[2] = {0};
    buffer_printf(&words[0].text, "%s", command);
    buffer_printf(&words[1].text, "%s", subcommand ? subcommand : "");
    description_add(description, words, subcommand ? 2 : 1, true, true);
    for (size_t i = 0; i < COUNT_OF(words); i++) buffer_free(&words[i].text);
}

void channels_describe(const struct channels *channels, const struct options *options,
                       struct description *description) {
    if (channels->delivery == DELIVERY_STREAM) {
        describe(description, "DEL", NULL);
        describe(description, "XGROUP", "CREATE");
        describe(description, "XREADGROUP", NULL);
        describe(description, "XACK", NULL);
    } else if (options->delivery.mode == SUBSCRIBE_TRACKING) {
        if (options->delivery.key_patterns) describe(description, "ACL", "SETUSER");
        describe(description, "CLIENT", "TRACKING");
    } else {
        describe(description, channels_subscribe_command(options), NULL);
    }
}
