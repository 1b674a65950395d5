#include "options_settle.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "memory.h"
#include "random.h"

struct rule {
    bool wrong;
    const char *text;
};

static bool check_rules(const struct rule *rules, size_t count, struct failure *failure) {
    for (size_t i = 0; i < count; i++)
        if (rules[i].wrong) return FAIL(failure, "%s", rules[i].text);
    return true;
}

static bool check_server(const struct options *o, struct failure *failure) {
    const struct tls_options *tls = &o->tls;
    bool tls_flags = tls->cacert || tls->cacertdir || tls->cert || tls->key || tls->ciphers || tls->ciphersuites ||
                     tls->version || tls->resume || tls->verify_name;
    const struct rule rules[] = {
        {o->user && !o->password, "--user needs a password: add -a, or set REDISCLI_AUTH"},
        {o->ipv4 && o->ipv6, "-4 and -6 exclude each other; give one of them"},
        {tls_flags && !tls->enabled, "certificate and cipher flags need TLS: add --tls"},
        {tls->key && !tls->cert, "--key needs --cert"},
        {tls->insecure && tls->verify_name, "--insecure and --verify-name exclude each other; give one of them"},
        {o->cluster && o->database, "a cluster has only database 0; drop --dbnum"},
        {o->replica_reads && !o->cluster, "--rfr needs --cluster"},
    };
    return check_rules(rules, COUNT_OF(rules), failure);
}

static bool check_load(const struct options *o, struct failure *failure) {
    bool ramps = o->ramp_rate >= 0 || o->ramp_clients;
    const struct rule rules[] = {
        {o->requests && o->duration, "-n and --duration both end a test; give one of them"},
        {o->per_client && !o->requests, "--per-client needs -n"},
        {o->per_client && o->requests > LIMIT_REQUESTS / o->clients, "-n times -c is over 10^15; lower -n"},
        {o->parts > o->clients, "each part of the load needs a client; raise -c, or use fewer generators"},
        {o->rate > 0 && o->rate < 0.001, "--rps must be 0 (no limit) or at least 0.001"},
        {o->arrivals && !(o->rate > 0), "--arrivals needs --rps"},
        {o->ramp_rate >= 0 && !(o->rate > 0), "--ramp-rps needs --rps, the rate to end at"},
        {o->ramp_clients > o->clients, "--ramp-clients is above -c, the number to end with"},
        {ramps && !o->ramp && !o->duration, "a ramp needs a length: add --ramp or --duration"},
        {o->ramp && !ramps, "--ramp needs --ramp-rps or --ramp-clients"},
        {o->replay_speed > 0 && o->rate > 0, "--replay-speed and --rps both set the pace; give one of them"},
    };
    return check_rules(rules, COUNT_OF(rules), failure);
}

static bool check_input_and_output(const struct options *o, struct failure *failure) {
    const struct size_list *sizes = &o->values.sizes;
    int sources = (o->word_count > 0) + (o->command_count > 0) + (o->replay != NULL);
    const struct rule rules[] = {
        {sources > 1, "give one of: a command after the flags, --command, --replay"},
        {o->tests && (o->command_count || o->replay), "-t names built-in tests; drop it, or --command and --replay"},
        {o->last_from_stdin && !o->word_count, "-x needs a command after the flags"},
        {o->driven && (o->last_from_stdin || o->idle), "--driven cannot be combined with -x or -I"},
        {o->in_order && !o->command_count, "--in-order needs --command"},
        {o->replay_speed > 0 && !o->replay, "--replay-speed needs --replay"},
        {o->keys.keyspace != UNSET && o->keys.max != UNSET, "-r and --key-max both end the keys; give one of them"},
        {o->values.random && o->values.fill, "--random-data and --data-fill exclude each other; give one of them"},
        {o->values.fill && !*o->values.fill, "--data-fill needs at least one character"},
        {o->values.size_by_key && (sizes->count > 1 || sizes->sizes[0].low == sizes->sizes[0].high),
         "--size-by-key needs a range, as in -d 100-1000"},
        {o->slice % MILLISECOND != 0, "--slice must be a whole number of milliseconds"},
        {o->csv && (o->driven || (o->json && strcmp(o->json, "-") == 0)),
         "--csv and JSON cannot share standard output; give --json a file"},
    };
    return check_rules(rules, COUNT_OF(rules), failure);
}

/* Whatever load the workload asks for, one client fills: it goes through the jobs in order, each as often as its
 * weight. */
static void drop_load(struct options *options) {
    options->clients = options->threads = options->parts = options->keep_alive = 1;
    options->part = options->requests = options->duration = options->warmup = 0;
    options->ramp = options->ramp_clients = options->reconnect_every = 0;
    options->rate = options->replay_speed = 0;
    options->ramp_rate = -1;
    options->arrivals = ARRIVALS_EVEN;
    options->timeout = UNSET;
    options->replica_reads = REPLICAS_NO;
    options->per_client = options->loop = options->idle = options->cache_aside = options->tracking = false;
    options->reconnect = options->allow_errors = options->tls.resume = false;
}

bool options_settle(struct options *options, struct failure *failure) {
    if (!options->password) options->password = getenv("REDISCLI_AUTH");
    if (options->password && !*options->password && !options->user) options->password = NULL;
    if (options->fill) drop_load(options);
    if (options->tls.never_resume) options->tls.resume = false;
    if (!check_server(options, failure) || !check_load(options, failure) || !check_input_and_output(options, failure))
        return false;

    if (!options->threads) options->threads = 1;
    if (options->threads > options->clients / options->parts) options->threads = options->clients / options->parts;
    if (!options->pipeline) options->pipeline = 1;
    if (!options->ramp) options->ramp = options->duration;
    if (options->timeout == UNSET) options->timeout = options->duration ? 0 : 30 * SECOND;
    if (options->tls.enabled) options->ping = true;
    options->seed_given = options->seed != UNSET;
    if (!options->seed_given) {
        struct random random = random_stream(clock_read(CLOCK_REALTIME), (uint64_t)getpid());
        options->seed = random_below(&random, INT32_MAX);
    }
    return true;
}
