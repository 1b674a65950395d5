#include "options/command_line.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/random.h"
#include "options/flags.h"
#include "options/rules.h"

static void set_defaults(struct options *options) {
    *options = (struct options){
        .host = "127.0.0.1",
        .port = 6379,
        .replay_copies = 1,
        .parts = 1,
        .ramp_rate = -1,
        .ramp_step = 1,
        .keys = {.keyspace = UNSET,
                 .min = UNSET,
                 .max = UNSET,
                 .prefix = "key:",
                 .zipf_exponent = 1,
                 .mean = -1,
                 .stddev = -1,
                 .zipf_first_rank = 1},
        .values.sizes = {.count = 1, .sizes = {{3, 3}}, .weights = {1}},
        .delivery = {.channels = 1, .channels_each = 1},
        .seed = UNSET,
        .functions = 10,
        .fcall_keys = 1,
        .read_back_timeout = 10 * SECOND,
        .keep_alive = 1,
        .connect_batch = 64, /* more would overflow a server's listen backlog, which costs a second each time */
        .connect_timeout = 5 * SECOND,
        .timeout = UNSET,
        .drain = UNSET,
        .reconnect_delay = 100 * MILLISECOND,
        .reconnect_for = 60 * SECOND,
        .retry.backoff = 1,
        .slice = 250 * MILLISECOND,
        .miss_warning = 100,
    };
}

/* Whatever load the workload asks for, one client fills: it goes through the jobs in order, each as often as its
 * weight. */
static void drop_load(struct options *options) {
    options->clients = options->threads = options->parts = options->keep_alive = 1;
    options->part = options->requests = options->duration = options->warmup = 0;
    options->ramp = options->ramp_clients = options->reconnect_every = 0;
    options->rate = options->replay_speed = 0;
    options->delivery = (struct delivery_options){.channels = 1, .channels_each = 1};
    options->ramp_rate = -1;
    options->arrivals = ARRIVALS_EVEN;
    options->timeout = UNSET;
    options->retry = (struct retry_options){.backoff = 1};
    options->replica_reads = REPLICAS_NO;
    options->per_client = options->loop = options->idle = options->cache_aside = options->tracking = false;
    options->reconnect = options->allow_errors = options->tls.resume = false;
}

/* Fills in the defaults that depend on other flags. The rules see what was given, so most of that comes after them. */
static bool settle(struct options *options, struct failure *failure) {
    if (!options->password) options->password = getenv("REDISCLI_AUTH");
    if (options->sentinel.count && !options->sentinel.password)
        options->sentinel.password = getenv("RESPMETER_SENTINEL_AUTH");
    if (options->password && !*options->password && !options->user) options->password = NULL;
    options->clients_given = options->clients;
    if (!options->clients_given) options->clients = 50;
    if (options->fill) drop_load(options);
    if (options->tls.never_resume) options->tls.resume = false;
    if (!rules_check(options, failure)) return false;

    if (!options->threads) options->threads = 1;
    options->threads_asked = options->threads;
    if (options->threads > options->clients / options->parts) options->threads = options->clients / options->parts;
    if (options->sentinel.count) {
        options->host = options->sentinel.addresses[0].host; /* a name that the primary's certificate may hold */
        options->reconnect = !options->fill;
    }
    if (!options->wait_timeout) options->wait_timeout = SECOND;
    if (!options->retry.errors)
        options->retry.errors = "LOADING,BUSY ,TRYAGAIN,CLUSTERDOWN,MASTERDOWN,READONLY,OOM,MISCONF";
    if (!options->pipeline) options->pipeline = 1;
    if (!options->ramp) options->ramp = options->duration;
    if (options->timeout == UNSET) options->timeout = options->duration ? 0 : 30 * SECOND;
    if (options->tls.enabled) options->ping = true;
    options->drain_given = options->drain != UNSET;
    if (!options->drain_given) options->drain = 250 * MILLISECOND;
    options->seed_given = options->seed != UNSET;
    if (!options->seed_given) {
        struct random random = random_stream(clock_read(CLOCK_REALTIME), (uint64_t)getpid());
        options->seed = random_below(&random, INT32_MAX);
    }
    return true;
}

static bool is_flag(const char *word) { return word[0] == '-' && strcmp(word, "--") != 0; }

bool command_line_split(int argc, char **argv, struct buffer *out, struct failure *failure) {
    json_open(out, NULL, '[');
    for (int next = 1; next < argc && is_flag(argv[next]);) {
        int first = next;
        const struct flag *flag = NULL;
        const char *value = NULL;
        if (!flag_read(argc, argv, &next, &flag, &value, failure)) return false;
        json_open(out, NULL, '{');
        json_text(out, "name", flag_name(flag));
        json_text(out, "value", value);
        json_count(out, "words", (uint64_t)(next - first));
        json_close(out, '}');
    }
    json_close(out, ']');
    return true;
}

bool command_line_parse(struct options *options, int argc, char **argv, struct failure *failure) {
    set_defaults(options);
    options->arguments = argv;
    int next = 1;
    while (next < argc && is_flag(argv[next])) {
        const struct flag *flag = NULL;
        const char *value = NULL;
        if (!flag_read(argc, argv, &next, &flag, &value, failure)) return false;
        if (!flag_apply(options, flag, value, failure)) return FAIL_IN(failure, "%s", flag_name(flag));
    }
    if (next < argc && strcmp(argv[next], "--") == 0) next++;
    options->words = argv + next;
    options->word_count = next < argc ? (size_t)(argc - next) : 0;
    return options->help || options->version || settle(options, failure);
}
