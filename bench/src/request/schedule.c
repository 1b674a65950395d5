#include "request/schedule.h"

#include <math.h>

#include "base/clock.h"

/* The inverse of the count of requests due by a time. */
static double seconds_until(const struct options *options, double requests) {
    if (options->ramp_rate < 0) return requests / options->rate;
    double ramp = clock_seconds(options->ramp), from = options->ramp_rate, slope = (options->rate - from) / ramp;
    double in_ramp = (from + options->rate) / 2 * ramp;
    if (requests >= in_ramp) return ramp + (requests - in_ramp) / options->rate;
    /* At the end of a steep fall, rounding can take the square below zero. */
    double rate_then = sqrt(fmax(from * from + 2 * slope * requests, 0));
    return requests > 0 ? 2 * requests / (from + rate_then) : 0;
}

/* The copies of an entry are spread over the mean gap, or they would come as a burst. */
static double captured_seconds(const struct schedule *schedule, uint64_t turn) {
    const struct recording *recording = &schedule->test->recording;
    uint64_t copies = schedule->options->replay_copies, index = turn / copies, passes = index / recording->count;
    double periods = (double)passes + (double)(turn % copies) / (double)(copies * recording->count);
    return (recording->times[index % recording->count] + periods * recording->period) / schedule->options->replay_speed;
}

static uint64_t nanoseconds(double seconds) {
    return (uint64_t)llround(fmin(seconds, 100 * LIMIT_SECONDS) * (double)SECOND);
}

uint64_t schedule_due(const struct schedule *schedule, uint64_t turn) {
    if (schedule->options->replay_speed > 0) return nanoseconds(captured_seconds(schedule, turn));
    return nanoseconds(seconds_until(schedule->options, (double)turn * schedule->test->requests_per_job));
}

static double next_seconds(struct schedule *schedule, uint64_t jobs) {
    const struct options *options = schedule->options;
    const struct test *test = schedule->test;
    uint64_t turn = share_turn(&schedule->share, schedule->taken);
    if (options->replay_speed > 0) return captured_seconds(schedule, turn);
    if (options->arrivals == ARRIVALS_EVEN) {
        schedule->position = (double)turn;
    } else {
        /* Independent Poisson streams add up to one. A long skip takes the mean. */
        double gaps = jobs > 1 ? (double)jobs : -log(random_unit(&schedule->random));
        schedule->position += gaps * (double)schedule->share.clients / (double)share_clients(&schedule->share);
    }
    return seconds_until(options, schedule->position * test->requests_per_job);
}

void schedule_advance(struct schedule *schedule, uint64_t jobs) {
    schedule->taken += jobs;
    schedule->due = nanoseconds(next_seconds(schedule, jobs));
}

void schedule_restart(struct schedule *schedule) {
    schedule->taken = 0;
    schedule->position = 0;
    schedule->due = NEVER;
    if (options_paced(schedule->options)) schedule_advance(schedule, 0);
}

void schedule_init(struct schedule *schedule, const struct test *test, const struct options *options,
                   struct share share, struct random random) {
    *schedule = (struct schedule){.test = test, .options = options, .share = share, .random = random, .due = NEVER};
}

uint64_t schedule_client_start(const struct options *options, uint64_t client) {
    if (!options->ramp_clients || client < options->ramp_clients) return 0;
    uint64_t step = (client - options->ramp_clients) / options->ramp_step + 1;
    uint64_t steps = (options->clients - 1 - options->ramp_clients) / options->ramp_step + 1;
    /* A ramp as long as the run would add its last clients only at the end. */
    return (uint64_t)((__uint128_t)options->ramp * step / (steps + (options->ramp == options->duration)));
}
