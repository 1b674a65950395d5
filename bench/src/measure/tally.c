#include "measure/tally.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define COUNTER_NAME(constant, name) name,
#define TIMING_NAME(constant, name, label) name,
#define TIMING_LABEL(constant, name, label) label,
const char *const count_names[COUNT_KINDS] = {COUNTERS(COUNTER_NAME)};
const char *const timing_names[TIMING_KINDS] = {TIMINGS(TIMING_NAME)};
const char *const timing_labels[TIMING_KINDS] = {TIMINGS(TIMING_LABEL)};

void tally_add(struct tally *sum, const struct tally *part) {
    for (int i = 0; i < COUNT_KINDS; i++) sum->counts[i] += part->counts[i];
    histogram_add(&sum->latency, part->latency);
}

static void tally_clear(struct tally *tally) {
    memset(tally->counts, 0, sizeof tally->counts);
    if (histogram_count(tally->latency)) hdr_reset(tally->latency);
}

void tally_free(struct tally *tally) {
    hdr_close(tally->latency);
    *tally = (struct tally){0};
}

uint64_t tally_abandoned(const struct tally *tally) {
    return tally->counts[COUNT_UNANSWERED] + tally->counts[COUNT_UNSENT] + tally->counts[COUNT_TIMED_OUT];
}

uint64_t tally_backlog(const struct tally *tally) {
    uint64_t expected = tally->counts[COUNT_EXPECTED], delivered = tally->counts[COUNT_DELIVERED];
    return expected > delivered ? expected - delivered : 0; /* a message can overtake the reply to its PUBLISH */
}

struct slice *slice_new(uint64_t length) {
    struct slice *slice = memory_new(1, sizeof *slice + length / MILLISECOND * sizeof *slice->ops_by_millisecond);
    slice->tally.latency = histogram_new();
    return slice;
}

void slice_add(struct slice *sum, const struct slice *part, uint64_t length) {
    tally_add(&sum->tally, &part->tally);
    while (sum->command_count < part->command_count)
        sum->commands = memory_extend(sum->commands, sum->command_count++, sizeof *sum->commands);
    for (size_t i = 0; i < part->command_count; i++) tally_add(&sum->commands[i], &part->commands[i]);
    for (size_t i = 0; i < length / MILLISECOND; i++) sum->ops_by_millisecond[i] += part->ops_by_millisecond[i];
}

void slice_clear(struct slice *slice, uint64_t length) {
    tally_clear(&slice->tally);
    for (size_t i = 0; i < slice->command_count; i++) tally_clear(&slice->commands[i]);
    memset(slice->ops_by_millisecond, 0, length / MILLISECOND * sizeof *slice->ops_by_millisecond);
}

void slice_free(struct slice *slice) {
    for (struct slice *next; slice; slice = next) {
        next = slice->next;
        tally_free(&slice->tally);
        for (size_t i = 0; i < slice->command_count; i++) tally_free(&slice->commands[i]);
        free(slice->commands);
        free(slice);
    }
}
