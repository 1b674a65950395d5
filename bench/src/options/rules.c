#include "options/rules.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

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
                     tls->groups || tls->version || tls->resume || tls->verify_name;
    const struct rule rules[] = {
        {o->user && !o->password, "--user needs a password: add -a, or set REDISCLI_AUTH"},
        {o->mptcp && o->socket, "--mptcp is for TCP; drop it, or -s"},
        {o->ipv4 && o->ipv6, "-4 and -6 exclude each other; give one of them"},
        {tls_flags && !tls->enabled, "certificate and cipher flags need TLS: add --tls"},
        {tls->key && !tls->cert, "--key needs --cert"},
        {tls->insecure && tls->verify_name, "--insecure and --verify-name exclude each other; give one of them"},
        {o->replica_reads && !o->cluster, "--rfr needs --cluster"},
        {o->sentinel.count && !o->sentinel.master, "--sentinel needs --master, a name that SENTINEL MASTERS lists"},
        {!o->sentinel.count && (o->sentinel.master || o->sentinel.password),
         "--master and --sentinel-password need --sentinel"},
        {o->sentinel.user && !o->sentinel.password, "--sentinel-user needs --sentinel-password"},
        {o->sentinel.count && (o->cluster || o->socket), "--sentinel finds the server; drop it, or --cluster and -s"},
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
        {!o->retry.most && (o->retry.errors || o->retry.delay), "--retry-on and --retry-delay need --retries"},
        {o->failures && o->replay, "the failed requests of a replay cannot be listed; drop --failures"},
        {o->retry.backoff != 1 && !o->retry.delay, "--retry-backoff needs --retry-delay"},
        {o->arrivals && !(o->rate > 0), "--arrivals needs --rps"},
        {o->ramp_rate >= 0 && !(o->rate > 0), "--ramp-rps needs --rps, the rate to end at"},
        {o->ramp_clients > o->clients, "--ramp-clients is above -c, the number to end with"},
        {ramps && !o->ramp && !o->duration, "a ramp needs a length: add --ramp or --duration"},
        {o->ramp && !ramps, "--ramp needs --ramp-rps or --ramp-clients"},
        {o->replay_speed > 0 && o->rate > 0, "--replay-speed and --rps both set the pace; give one of them"},
    };
    return check_rules(rules, COUNT_OF(rules), failure);
}

static bool check_delivery(const struct options *o, struct failure *failure) {
    const struct delivery_options *d = &o->delivery;
    bool tracks = d->mode == SUBSCRIBE_TRACKING;
    const struct rule rules[] = {
        {d->channels_each > d->channels, "--channels-each is above --channels; raise that"},
        {d->channels_each > 1 && d->mode == SUBSCRIBE_SHARD && o->cluster,
         "in a cluster a subscriber has one shard channel; drop --channels-each"},
        {d->consumers && d->consumers < d->channels, "each stream needs a consumer; raise --consumers to --channels"},
        {d->key_patterns && !tracks, "--subscriber-keys needs --subscribe tracking"},
        {tracks && d->channels > 1, "tracking has no channels; drop --channels"},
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
        {o->wait_timeout && !o->wait_replicas, "--wait-timeout needs --wait-replicas"},
        {(o->most_rows || o->rows_by_key || o->verify) && !o->dataset,
         "--maxdocs, --rows-by-key and --verify need --dataset"},
        {o->verify && (o->check || o->driven || o->fill || o->json || o->csv),
         "--verify measures nothing; run it by itself, outside a study and without --fill, --json or --csv"},
        {o->in_order && !o->command_count, "--in-order needs --command"},
        {o->transaction && !o->command_count, "--transaction needs --command"},
        {o->replay_speed > 0 && !o->replay, "--replay-speed needs --replay"},
        {(o->replay_copies > 1 || o->replay_spread) && !o->replay, "--replay-copies and --replay-spread need --replay"},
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

bool rules_check(const struct options *options, struct failure *failure) {
    return check_server(options, failure) && check_load(options, failure) && check_input_and_output(options, failure) &&
           check_delivery(options, failure);
}
