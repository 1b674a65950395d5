#include "run/result.h"

#include <math.h>
#include <stdlib.h>

void result_add_slice(struct result *result, const struct slice *slice, uint64_t length) {
    tally_add(&result->total, &slice->tally);
    for (size_t i = 0; i < slice->command_count; i++)
        tally_add(details_command(&result->details, i), &slice->commands[i]);
    result->window += length;
    uint64_t begun = length / MILLISECOND + (length < result->plan->options.slice);
    for (uint64_t i = 0; i < begun; i++) {
        uint64_t *oldest = &result->recent[result->milliseconds++ % MILLISECONDS];
        result->recent_ops += slice->ops_by_millisecond[i] - *oldest;
        *oldest = slice->ops_by_millisecond[i];
    }
}

double result_ops_last_second(const struct result *result) {
    if (result->milliseconds >= MILLISECONDS) return (double)result->recent_ops;
    return round(result_rate(result, result->recent_ops));
}

double result_rate(const struct result *result, uint64_t count) {
    return result->window ? (double)count / clock_seconds(result->window) : 0;
}

double result_busy(const struct result *result) {
    return fmin(clock_seconds(1) * result_rate(result, result->details.busy), 1);
}

bool result_knows_backlog(const struct result *result) {
    return channels_are_timed(&result->test->channels) && result->plan->options.parts == 1;
}

const struct tally *result_command(const struct result *result, size_t command) {
    static const struct tally unused;
    if (result->test->commands.count == 1) return &result->total;
    return command < result->details.command_count ? &result->details.commands[command] : &unused;
}

void result_free(struct result *result) {
    details_free(&result->setup.details);
    details_free(&result->warmup.details);
    tally_free(&result->warmup.tally);
    details_free(&result->details);
    tally_free(&result->total);
    free(result->warnings);
}
