/* What the command line asks for. Strings point into argv, or into `uri`, which options_free() releases. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "options/parse.h"

/* Each enum is in the order of its flag's choices. */
enum key_pattern { KEYS_UNIFORM, KEYS_ZIPF, KEYS_GAUSSIAN, KEYS_SEQUENTIAL, KEYS_PARTITIONED, KEYS_PER_CLIENT };
#define KEY_PATTERNS "uniform|zipf|gaussian|sequential|partitioned|per-client"
enum arrivals { ARRIVALS_EVEN, ARRIVALS_POISSON };
enum replica_reads { REPLICAS_NO, REPLICAS_ONLY, REPLICAS_TOO, REPLICAS_PREFERRED, REPLICAS_NEAREST };
enum subscribe_mode { SUBSCRIBE_CHANNEL, SUBSCRIBE_SHARD, SUBSCRIBE_PATTERN, SUBSCRIBE_TRACKING };
enum tls_version { TLS_ANY, TLS_1_2, TLS_1_3 };

#define UNSET UINT64_MAX

struct command_option {
    const char *text;
    uint64_t weight;
    int key_pattern; /* -1 follows --key-pattern */
    bool reads;
};

struct tls_options {
    bool enabled, insecure, verify_name, resume, never_resume;
    const char *sni, *cacert, *cacertdir, *cert, *key, *ciphers, *ciphersuites, *groups;
    int version;
};

struct sentinel_options {
    struct {
        char host[256];
        uint64_t port;
    } addresses[LIMIT_SENTINELS];
    size_t count;
    const char *master, *user, *password;
};

struct retry_options {
    uint64_t most, delay;
    double backoff;
    const char *errors; /* their beginnings, separated by commas */
};

struct key_options {
    uint64_t keyspace, min, max; /* UNSET where not given */
    const char *prefix;
    int pattern;
    double zipf_exponent, mean, stddev; /* the last two are negative where not given */
    uint64_t zipf_first_rank;
};

struct value_options {
    struct size_list sizes;
    bool random, size_by_key;
    const char *fill;
    struct range ttl; /* zero where not given */
};

struct delivery_options {
    uint64_t subscribers, consumers; /* 0 where not given */
    uint64_t channels, first_channel, channels_each;
    int mode;
    const char *prefix, *key_patterns;
    uint64_t work, read_count;
    double clock_ahead;
};

struct options {
    char **arguments; /* argv */

    const char *host, *socket, *user, *password;
    uint64_t port, database;
    bool ipv4, ipv6, mptcp, resp3, tracking, no_touch, ping, cluster;
    int replica_reads;
    char *uri;
    struct tls_options tls;
    struct sentinel_options sentinel;

    uint64_t clients, threads, pipeline, requests, duration, warmup;
    bool clients_given;
    uint64_t threads_asked;
    uint64_t part, parts; /* of a load that several generators share; the first part is 0 */
    bool per_client, sliding, no_spin, loop, idle;
    double rate, ramp_rate; /* ramp_rate is negative where not given */
    int arrivals;
    uint64_t ramp, ramp_clients, ramp_step;

    const char *tests, *replay;
    char **words; /* the command given after the flags */
    size_t word_count;
    struct command_option commands[LIMIT_MIX];
    size_t command_count;
    const char *scripts[LIMIT_SCRIPTS];
    size_t script_count;
    bool last_from_stdin, in_order, transaction, cache_aside, fill;
    double replay_speed;
    uint64_t scan_limit;
    uint64_t wait_replicas, wait_timeout, read_back_timeout;
    uint64_t replay_copies, replay_spread;
    const char *dataset;
    uint64_t most_rows;
    bool rows_by_key, verify;
    uint64_t functions, fcall_keys;
    struct key_options keys;
    struct value_options values;
    struct delivery_options delivery;
    uint64_t seed;
    bool seed_given;

    uint64_t keep_alive, reconnect_every, connect_timeout, timeout, drain, reconnect_for, reconnect_delay;
    uint64_t connect_batch;
    bool drain_given, reconnect, allow_errors;
    struct retry_options retry;

    bool quiet, csv, driven, check, help, version;
    const char *json;
    uint64_t json_fd; /* 0 is none */
    uint64_t slice;
    const char *failures;
    bool by_command, by_line;
    double miss_warning; /* in percent */
};

/* The index in argv of the argument that ends in `value`, one of the options' strings. */
size_t options_position(const struct options *options, const char *value);
void options_free(struct options *options);

static inline bool options_paced(const struct options *options) {
    return options->rate > 0 || options->replay_speed > 0;
}
