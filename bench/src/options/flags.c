#include "options/flags.h"

#include <string.h>

#include "base/memory.h"
#include "options/uri.h"

enum flag_kind { HEADING, SWITCH, TEXT, COUNT, REAL, DURATION, CHOICE, SPECIAL };

struct flag {
    const char *name;
    const char *value; /* its name in the help; for a CHOICE, the choices */
    const char *help;  /* NULL hides the flag */
    enum flag_kind kind;
    size_t field;
    struct range counts; /* allowed; not in doubles, which cannot hold 18 digits */
    double low, high;
    bool (*apply)(struct options *options, const char *value, struct failure *failure);
};

static bool apply_nothing(struct options *options, const char *value, struct failure *failure) {
    (void)options, (void)value, (void)failure;
    return true;
}

static bool apply_split(struct options *options, const char *value, struct failure *failure) {
    (void)options, (void)value;
    return FAIL(failure, "it must be the first flag");
}

/* These are in the table for --help and --split. */
static bool apply_live(struct options *options, const char *value, struct failure *failure) {
    (void)options, (void)value;
    return FAIL(failure, "the generator alone has no live metrics; give the flag to `respmeter bench`, or before "
                         "the -- of `respmeter run` or `respmeter gate`");
}

static bool refuse_rdma(struct options *options, const char *value, struct failure *failure) {
    (void)options, (void)value;
    return FAIL(failure, "RDMA is not supported; drop the flag to measure over TCP");
}

static bool refuse_xml(struct options *options, const char *value, struct failure *failure) {
    (void)options, (void)value;
    return FAIL(failure, "a data set cannot be XML; convert it to CSV or TSV");
}

static bool refuse_fuzzing(struct options *options, const char *value, struct failure *failure) {
    (void)options, (void)value;
    return FAIL(failure, "random commands test a server and measure nothing; use valkey-benchmark for that");
}

static bool apply_uri(struct options *o, const char *value, struct failure *failure) {
    if (o->uri) return FAIL(failure, "give it once");
    struct uri uri = {NULL, o->user, o->password, o->host, o->port, o->database, o->tls.enabled};
    bool fine = uri_parse(&uri, value, failure);
    o->uri = uri.text;
    o->user = uri.user;
    o->password = uri.password;
    o->host = uri.host;
    o->port = uri.port;
    o->database = uri.database;
    o->tls.enabled = uri.secure;
    return fine;
}

static bool apply_sentinel(struct options *options, const char *value, struct failure *failure) {
    struct sentinel_options *sentinel = &options->sentinel;
    struct span host;
    uint64_t port = 26379;
    if (sentinel->count == LIMIT_SENTINELS) return FAIL(failure, "at most %d Sentinels", LIMIT_SENTINELS);
    if (!parse_address(value, &host, &port, failure)) return false;
    if (host.length >= sizeof sentinel->addresses->host) return FAIL(failure, "a host name has at most 255 bytes");
    memcpy(sentinel->addresses[sentinel->count].host, host.bytes, host.length);
    sentinel->addresses[sentinel->count++].port = port;
    return true;
}

static bool apply_sequential(struct options *options, const char *value, struct failure *failure) {
    (void)value, (void)failure;
    options->keys.pattern = KEYS_SEQUENTIAL;
    return true;
}

static bool apply_sizes(struct options *options, const char *value, struct failure *failure) {
    return parse_sizes(value, &options->values.sizes, failure);
}

static bool apply_ttl(struct options *options, const char *value, struct failure *failure) {
    return parse_range(span_of(value), (struct range){1, LIMIT_KEYS}, &options->values.ttl, failure);
}

static bool apply_seed(struct options *options, const char *value, struct failure *failure) {
    /* redis-benchmark takes negative seeds. */
    if (!parse_count(value + (*value == '-'), (struct range){0, INT64_MAX}, &options->seed, failure)) return false;
    if (*value == '-') options->seed = (uint32_t)-options->seed;
    return true;
}

static bool apply_part(struct options *options, const char *value, struct failure *failure) {
    size_t length = strcspn(value, "/");
    uint64_t part, parts;
    if (!value[length] || !parse_digits((struct span){value, length}, &part) ||
        !parse_digits(span_of(value + length + 1), &parts) || part < 1 || part > parts)
        return FAIL(failure, "expected a part and the number of parts, as in 1/3, not '%.40s'", value);
    options->part = part - 1;
    options->parts = parts;
    return true;
}

static bool apply_command(struct options *options, const char *value, struct failure *failure) {
    if (options->command_count == LIMIT_MIX) return FAIL(failure, "at most %d in a mix", LIMIT_MIX);
    options->commands[options->command_count++] =
        (struct command_option){.text = value, .weight = 1, .key_pattern = -1};
    return true;
}

static struct command_option *last_command(struct options *options, struct failure *failure) {
    if (options->command_count) return &options->commands[options->command_count - 1];
    failure_set(failure, "put it after the --command that it applies to");
    return NULL;
}

static bool apply_weight(struct options *options, const char *value, struct failure *failure) {
    struct command_option *command = last_command(options, failure);
    return command && parse_count(value, (struct range){1, 1000000000}, &command->weight, failure);
}

static bool apply_command_keys(struct options *options, const char *value, struct failure *failure) {
    struct command_option *command = last_command(options, failure);
    return command && parse_choice(value, KEY_PATTERNS, &command->key_pattern, failure);
}

static bool apply_command_reads(struct options *options, const char *value, struct failure *failure) {
    (void)value;
    struct command_option *command = last_command(options, failure);
    if (command) command->reads = true;
    return command != NULL;
}

static bool apply_script(struct options *options, const char *value, struct failure *failure) {
    if (options->script_count == LIMIT_SCRIPTS) return FAIL(failure, "at most %d scripts", LIMIT_SCRIPTS);
    options->scripts[options->script_count++] = value;
    return true;
}

#define AT(member) offsetof(struct options, member)
#define SECTION(title) {.help = (title), .kind = HEADING}
#define IS_SWITCH(member) .kind = SWITCH, .field = AT(member)
#define IS_TEXT(member) .kind = TEXT, .field = AT(member)
#define IS_CHOICE(member) .kind = CHOICE, .field = AT(member)
#define IS_COUNT(member, from, to) .kind = COUNT, .field = AT(member), .counts = {(from), (to)}
#define IS_REAL(member, from, to) .kind = REAL, .field = AT(member), .low = (from), .high = (to)
#define IS_TIME(member, from, to) .kind = DURATION, .field = AT(member), .low = (from), .high = (to)
#define CALLS(function) .kind = SPECIAL, .apply = (function)

// clang-format off
static const struct flag flags[] = {
    SECTION("Common"),
    {"-h", "HOST", "Host name or address (127.0.0.1)", IS_TEXT(host)},
    {"-p", "PORT", "Port (6379)", IS_COUNT(port, 1, 65535)},
    {"-a", "PASSWORD", "Password; REDISCLI_AUTH gives one too", IS_TEXT(password)},
    {"-u", "URI", "redis://user:password@host:port/db, or rediss:// for TLS", CALLS(apply_uri)},
    {"-t", "TESTS", "Built-in tests to run, separated by commas (all)", IS_TEXT(tests)},
    {"-c", "N", "Clients in all (50; in a replay, those captured)", IS_COUNT(clients, 1, LIMIT_CLIENTS)},
    {"-n", "N", "Requests per test (100000)", IS_COUNT(requests, 1, LIMIT_REQUESTS)},
    {"--duration", "TIME", "Time per test, in place of -n", IS_TIME(duration, 0.001, LIMIT_SECONDS)},
    {"-P", "N", "Pipeline: commands or sequences in flight per client (1)", IS_COUNT(pipeline, 0, LIMIT_PIPELINE)},
    {"-r", "N", "Key numbers run from 0 to N-1 (one key)", IS_COUNT(keys.keyspace, 0, LIMIT_KEYS)},
    {"-d", "SIZES", "Value bytes: 32, 100-1000, or weighted 32:9,1024:1 (3)", CALLS(apply_sizes)},
    {"--rps", "RATE", "Requests per second in all; latency counts from the due time", IS_REAL(rate, 0, LIMIT_RATE)},
    {"--threads", "N", "Threads (1)", IS_COUNT(threads, 0, LIMIT_THREADS)},
    {"-q", NULL, "One line per test", IS_SWITCH(quiet)},
    {"--json", "FILE", "JSON Lines, written as the run goes; - is standard output", IS_TEXT(json)},

    SECTION("Server"),
    {"-s", "PATH", "Unix socket, in place of host and port", IS_TEXT(socket)},
    {"--user", "NAME", "ACL user", IS_TEXT(user)},
    {"--dbnum", "N", "Database to SELECT (0)", IS_COUNT(database, 0, INT32_MAX)},
    {"-3", NULL, "Speak RESP3", IS_SWITCH(resp3)},
    {"-4", NULL, "Use IPv4 addresses only", IS_SWITCH(ipv4)},
    {"-6", NULL, "Use IPv6 addresses only", IS_SWITCH(ipv6)},
    {"--mptcp", NULL, "Use Multipath TCP", IS_SWITCH(mptcp)},
    {"--rdma", NULL, NULL, CALLS(refuse_rdma)},
    {"--enable-tracking", NULL, "Send CLIENT TRACKING on first", IS_SWITCH(tracking)},
    {"--no-touch", NULL, "Send CLIENT NO-TOUCH on first", IS_SWITCH(no_touch)},
    {"--ping", NULL, "End set-up with a PING on each connection, as TLS does", IS_SWITCH(ping)},

    SECTION("TLS"),
    {"--tls", NULL, "Connect with TLS; also spelled --ssl", IS_SWITCH(tls.enabled)},
    {"--ssl", NULL, NULL, IS_SWITCH(tls.enabled)},
    {"--cacert", "FILE", "Trust this CA, not the system's", IS_TEXT(tls.cacert)},
    {"--cacertdir", "DIR", "Trust the CAs in this folder, not the system's", IS_TEXT(tls.cacertdir)},
    {"--verify-name", NULL, "Refuse a wrong host name under --cacert too", IS_SWITCH(tls.verify_name)},
    {"--insecure", NULL, "Verify nothing", IS_SWITCH(tls.insecure)},
    {"--sni", "NAME", "Name to ask for and verify (the host)", IS_TEXT(tls.sni)},
    {"--cert", "FILE", "Client certificate", IS_TEXT(tls.cert)},
    {"--key", "FILE", "Its private key", IS_TEXT(tls.key)},
    {"--tls-version", "any|1.2|1.3", "Protocol version (any)", IS_CHOICE(tls.version)},
    {"--tls-ciphers", "LIST", "Ciphers for TLS 1.2", IS_TEXT(tls.ciphers)},
    {"--tls-ciphersuites", "LIST", "Cipher suites for TLS 1.3", IS_TEXT(tls.ciphersuites)},
    {"--tls-groups", "LIST", "Groups for the key exchange, such as X25519:P-256", IS_TEXT(tls.groups)},
    {"--tls-resume", NULL, "Resume the session when reconnecting", IS_SWITCH(tls.resume)},
    {"--no-tls-resume", NULL, "Ignore --tls-resume, wherever it stands", IS_SWITCH(tls.never_resume)},

    SECTION("Cluster and Sentinel"),
    {"--cluster", NULL, "Send each key to its slot's node", IS_SWITCH(cluster)},
    {"--rfr", "no|yes|all|prefer|nearest", "Read from primaries, replicas, both, replicas if up, or the fastest (no)", IS_CHOICE(replica_reads)},
    {"--sentinel", "HOST:PORT", "Ask this Sentinel for the primary, and follow a failover; may be repeated", CALLS(apply_sentinel)},
    {"--master", "NAME", "The name by which Sentinel knows the primary", IS_TEXT(sentinel.master)},
    {"--sentinel-password", "PASSWORD", "The Sentinels' own password; RESPMETER_SENTINEL_AUTH gives one too", IS_TEXT(sentinel.password)},
    {"--sentinel-user", "NAME", "Their ACL user", IS_TEXT(sentinel.user)},

    SECTION("Load"),
    {"--sliding", NULL, "Refill the pipeline after each reply, not each batch", IS_SWITCH(sliding)},
    {"--per-client", NULL, "-n counts for each client", IS_SWITCH(per_client)},
    {"--warmup", "TIME", "Unmeasured load before each test", IS_TIME(warmup, 0, LIMIT_SECONDS)},
    {"--arrivals", "even|poisson", "Spacing under --rps (even)", IS_CHOICE(arrivals)},
    {"--no-spin", NULL, "Always sleep until a request is due: less CPU, later sends", IS_SWITCH(no_spin)},
    {"--ramp-rps", "RATE", "Start at this rate and move to --rps", IS_REAL(ramp_rate, 0, LIMIT_RATE)},
    {"--ramp-clients", "N", "Start with this many clients and grow to -c", IS_COUNT(ramp_clients, 1, LIMIT_CLIENTS)},
    {"--ramp-step", "N", "Clients added at a time (1)", IS_COUNT(ramp_step, 1, LIMIT_CLIENTS)},
    {"--ramp", "TIME", "Length of the ramp (--duration)", IS_TIME(ramp, 0.001, LIMIT_SECONDS)},
    {"-l", NULL, "Repeat the tests until interrupted", IS_SWITCH(loop)},
    {"-I", NULL, "Open the connections and stay idle", IS_SWITCH(idle)},

    SECTION("Commands"),
    {"--fuzz", NULL, NULL, CALLS(refuse_fuzzing)},
    {"--fuzz-mode", "MODES", NULL, CALLS(refuse_fuzzing)},
    {"--fuzz-loglevel", "LEVEL", NULL, CALLS(refuse_fuzzing)},
    {"-x", NULL, "Read the command's last argument from standard input", IS_SWITCH(last_from_stdin)},
    {"--command", "TEXT", "Add a command or a ; sequence to a mix", CALLS(apply_command)},
    {"--weight", "N", "Weight of the --command before it (1)", CALLS(apply_weight)},
    {"--command-keys", "PATTERN", "Key pattern of the --command before it", CALLS(apply_command_keys)},
    {"--command-reads", NULL, "The --command before it only reads, so --rfr applies to it", CALLS(apply_command_reads)},
    {"--in-order", NULL, "Each client goes through the mix in order, not at random", IS_SWITCH(in_order)},
    {"--transaction", NULL, "The same, and each pass has one key, and so one node", IS_SWITCH(transaction)},
    {"--script", "FILE", "Load this Lua script, as __sha__, then __sha2__ and so on", CALLS(apply_script)},
    {"--scan-limit", "N", "Send __cursor__ back to 0 after N calls", IS_COUNT(scan_limit, 1, LIMIT_REQUESTS)},
    {"--cache-aside", NULL, "Follow each GET that misses with a SET", IS_SWITCH(cache_aside)},
    {"--fill", NULL, "In place of the tests, SET every key that they can GET", IS_SWITCH(fill)},
    {"--num-functions", "N", "Functions in the library of -t function_load (10)", IS_COUNT(functions, 1, LIMIT_JOB_COMMANDS)},
    {"--num-keys-in-fcall", "N", "Keys in each call of -t fcall (1)", IS_COUNT(fcall_keys, 0, LIMIT_JOB_COMMANDS)},

    SECTION("Lost writes, with -t durability"),
    {"--wait-replicas", "N", "A write is acknowledged once WAIT finds it on N replicas (0)", IS_COUNT(wait_replicas, 0, LIMIT_NODES)},
    {"--wait-timeout", "TIME", "The timeout of that WAIT (1)", IS_TIME(wait_timeout, 0.001, LIMIT_SECONDS)},
    {"--read-back-timeout", "TIME", "Wait this long for a primary to read the writes back from (10)", IS_TIME(read_back_timeout, 0.001, LIMIT_SECONDS)},

    SECTION("Keys and values"),
    {"--key-min", "N", "First key number (0)", IS_COUNT(keys.min, 0, LIMIT_KEY_NUMBER)},
    {"--key-max", "N", "Last key number, in place of -r", IS_COUNT(keys.max, 0, LIMIT_KEY_NUMBER)},
    {"--key-prefix", "TEXT", "Prefix of __key__ and of the built-in tests' keys (key:)", IS_TEXT(keys.prefix)},
    {"--key-pattern", KEY_PATTERNS, "How key numbers are chosen (uniform)", IS_CHOICE(keys.pattern)},
    {"--sequential", NULL, "Same as --key-pattern sequential", CALLS(apply_sequential)},
    {"--zipf-exponent", "S", "A key of rank r has weight 1/r^S (1)", IS_REAL(keys.zipf_exponent, 0, 10)},
    {"--zipf-first-rank", "N", "Rank of the first key (1)", IS_COUNT(keys.zipf_first_rank, 1, LIMIT_KEY_NUMBER)},
    {"--key-mean", "X", "Centre of the Gaussian (the middle key)", IS_REAL(keys.mean, 0, 1e18)},
    {"--key-stddev", "X", "Its standard deviation (a sixth of the range)", IS_REAL(keys.stddev, 1e-9, 1e18)},
    {"--size-by-key", NULL, "Spread a range of sizes over the keys, in order", IS_SWITCH(values.size_by_key)},
    {"--random-data", NULL, "New random bytes in each value", IS_SWITCH(values.random)},
    {"--data-fill", "TEXT", "Values repeat this text", IS_TEXT(values.fill)},
    {"--ttl", "RANGE", "Seconds for __ttl__ and the SET test: 60 or 10-60", CALLS(apply_ttl)},
    {"--seed", "N", "Random seed (new each time)", CALLS(apply_seed)},

    SECTION("Replay"),
    {"--replay", "FILE", "Send the commands of a MONITOR capture, plain or gzipped", IS_TEXT(replay)},
    {"--replay-speed", "FACTOR", "Keep the capture's timing, this much faster", IS_REAL(replay_speed, 0.001, 1e6)},
    {"--replay-copies", "N", "Run N copies of each captured client (1)", IS_COUNT(replay_copies, 1, LIMIT_CLIENTS)},
    {"--replay-spread", "N", "In each pass and copy, move the keys' numbers within 0 to N-1", IS_COUNT(replay_spread, 2, LIMIT_KEY_NUMBER)},

    SECTION("Delivery: -t pubsub and -t stream"),
    {"--subscribers", "N", "Subscribers in all (one per channel); beside another test, they only count", IS_COUNT(delivery.subscribers, 1, LIMIT_CLIENTS)},
    {"--subscribe", "channel|shard|pattern|tracking", "SUBSCRIBE, SSUBSCRIBE, PSUBSCRIBE or CLIENT TRACKING BCAST (channel)", IS_CHOICE(delivery.mode)},
    {"--channels", "N", "Channels or streams (1)", IS_COUNT(delivery.channels, 1, LIMIT_CLIENTS)},
    {"--channels-each", "N", "Channels of each subscriber (1)", IS_COUNT(delivery.channels_each, 1, LIMIT_CLIENTS)},
    {"--channel-prefix", "TEXT", "Of their names (respmeter:channel: or respmeter:stream:), or of tracked keys", IS_TEXT(delivery.prefix)},
    {"--channel-min", "N", "Number of the first one (0)", IS_COUNT(delivery.first_channel, 0, LIMIT_KEYS)},
    {"--subscriber-keys", "PATTERNS", "Tracking subscribers are ACL users who may read one each of these: a:*;b:*", IS_TEXT(delivery.key_patterns)},
    {"--consumers", "N", "Consumers in all, in one group for each stream (one per stream)", IS_COUNT(delivery.consumers, 1, LIMIT_CLIENTS)},
    {"--work", "TIME", "A consumer takes this long for each entry, before its XACK (0)", IS_TIME(delivery.work, 0, 3600)},
    {"--read-count", "N", "Entries that a consumer reads at most (100; 1 under --work)", IS_COUNT(delivery.read_count, 1, LIMIT_PIPELINE)},
    {"--clock-ahead", "SECONDS", "Under --part: how far this machine's clock is ahead of the common one (0)", IS_REAL(delivery.clock_ahead, -2e9, 2e9)},

    SECTION("Data sets"),
    {"--dataset", "FILE", "CSV or TSV with a header; each job takes the next row, for __field:NAME__", IS_TEXT(dataset)},
    {"--maxdocs", "N", "Read only the first N rows (0 is all)", IS_COUNT(most_rows, 0, LIMIT_REQUESTS)},
    {"--xml-root-element", "NAME", NULL, CALLS(refuse_xml)},
    {"--rows-by-key", NULL, "The key number chooses the row, so --key-pattern applies to rows", IS_SWITCH(rows_by_key)},
    {"--verify", NULL, "In place of the test, GET the keys of its SETs and compare them with the rows", IS_SWITCH(verify)},

    SECTION("Connections and faults"),
    {"-k", "1|0", "0 reconnects after each request or batch (1)", IS_COUNT(keep_alive, 0, 1)},
    {"--reconnect-every", "N", "Reconnect each client after N requests", IS_COUNT(reconnect_every, 1, LIMIT_REQUESTS)},
    {"--connect-batch", "N", "Connections being opened at one time, before a test (64)", IS_COUNT(connect_batch, 1, LIMIT_CLIENTS)},
    {"--connect-timeout", "TIME", "For connecting, handshake and login (5; 0 is none)", IS_TIME(connect_timeout, 0, LIMIT_SECONDS)},
    {"--timeout", "TIME", "For a reply (30; none under --duration; 0 is none)", IS_TIME(timeout, 0, LIMIT_SECONDS)},
    {"--drain", "TIME", "Wait for replies after the deadline (0.25)", IS_TIME(drain, 0, 3600)},
    {"--reconnect", NULL, "Go on after a lost connection, and report the gap", IS_SWITCH(reconnect)},
    {"--reconnect-delay", "TIME", "Longest pause between attempts (0.1)", IS_TIME(reconnect_delay, 0.001, 3600)},
    {"--reconnect-for", "TIME", "Give up after this long (60)", IS_TIME(reconnect_for, 0.001, LIMIT_SECONDS)},
    {"--retries", "N", "Send a failed request up to N more times; latency counts from the first (0)", IS_COUNT(retry.most, 0, LIMIT_REQUESTS)},
    {"--retry-on", "LIST", "Beginnings of the errors to retry, such as LOADING,BUSY (those that can pass)", IS_TEXT(retry.errors)},
    {"--retry-delay", "TIME", "Pause before a retry (0)", IS_TIME(retry.delay, 0, 3600)},
    {"--retry-backoff", "FACTOR", "Each further pause is this much longer (1)", IS_REAL(retry.backoff, 0, 1000)},
    {"--allow-errors", NULL, "Exit with 0 despite error replies and lost writes", IS_SWITCH(allow_errors)},

    SECTION("Output"),
    {"--csv", NULL, "One CSV row per test", IS_SWITCH(csv)},
    {"--prometheus", "[HOST:]PORT", "Under `respmeter bench`: serve live metrics at /metrics", CALLS(apply_live)},
    {"--statsd", "HOST[:PORT]", "Under `respmeter bench`: send them to StatsD (8125)", CALLS(apply_live)},
    {"--slice", "TIME", "Length of a slice (250ms)", IS_TIME(slice, 0.01, 60)},
    {"--by-command", NULL, "In the JSON of a mix, give each command's bytes and slices", IS_SWITCH(by_command)},
    {"--by-line", NULL, "Count each --command apart, as in GET and GET#2", IS_SWITCH(by_line)},
    {"--failures", "FILE", "Add a CSV row with the key of each request that fails", IS_TEXT(failures)},
    {"--miss-warning", "PERCENT", "Warn if more of a command's lookups miss", IS_REAL(miss_warning, 0, 100)},
    {"--precision", "N", "Accepted; histograms always keep three digits", CALLS(apply_nothing)},
    {"-e", NULL, NULL, CALLS(apply_nothing)},
    {"-v", NULL, NULL, IS_SWITCH(version)},
    {"--version", NULL, "Print the version", IS_SWITCH(version)},
    {"--help", NULL, "Print this help", IS_SWITCH(help)},

    SECTION("For programs that run the generator"),
    {"--driven", NULL, "Run when told on standard input", IS_SWITCH(driven)},
    {"--check", NULL, "Check the flags, print the tests as JSON and send nothing", IS_SWITCH(check)},
    {"--split", NULL, "As the first flag: print how the others divide into flags, as JSON", CALLS(apply_split)},
    {"--json-fd", "N", "Write them to this open descriptor too", IS_COUNT(json_fd, 3, INT32_MAX)},
    {"--part", "I/N", "Make the Ith of N shares of the clients, requests, rate and keys", CALLS(apply_part)},
};
// clang-format on

static const char help_end[] =
    "\nPlaceholders in a command:\n"
    "  __rand_int__   a key number of 12 digits (needs -r)    __key__     the prefix and a key number\n"
    "  __rand_1st__   the same number throughout a sequence   __data__    a value\n"
    "                 (up to __rand_9th__)                    __ttl__     seconds from --ttl\n"
    "  __int:1-9__    a uniform number in that range          __sha__     the SHA1 of --script\n"
    "  __cursor__     the cursor that SCAN last returned      {tag}       a tag per cluster node\n"
    "  __prefix__     the text of --key-prefix                __empty__   nothing; breaks up the others\n"
    "  __float__      a uniform float from 0 to 1             __float:-1.5-9__  one in that range\n"
    "  __vector:768__ that many random float32, as bytes      __field:NAME__    a field of --dataset\n"
    "  __expiry:NAME__  as the last argument: EX and that field, unless it is 0\n"
    "A number before a command repeats it.\n"
    "\nExamples:\n"
    "  respmeter-bench -t set,get -r 100000 -P 16 --duration 10\n"
    "  respmeter-bench --tls --cacert ca.crt -t get -r 100000 --rps 20000 --duration 1m\n"
    "  respmeter-bench -r 1000 multi ';' incr n:__rand_int__ ';' exec\n"
    "  respmeter-bench -r 1000000 --key-pattern zipf -d 100-1000 \\\n"
    "      --command 'GET __key__' --weight 9 --command 'SET __key__ __data__'\n"
    "\nExit status: 0 fine, 1 failed, met error replies or lost writes, 2 bad usage, 130 interrupted.\n";

void flags_print_help(FILE *stream) {
    enum { COLUMN = 28 };
    fputs("Usage: respmeter-bench [FLAGS] [--] [COMMAND ARGS... [; COMMAND ARGS...]]\n\n"
          "Puts load on a Redis-protocol server and measures it. Takes redis-benchmark's flags.\n"
          "A TIME is seconds, or has a unit: 250ms, 30s, 2m. Defaults are in brackets.\n",
          stream);
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        if (flag->kind == HEADING) {
            fprintf(stream, "\n%s:\n", flag->help);
        } else if (flag->help) {
            int used = fprintf(stream, "  %s %s", flag->name, flag->value ? flag->value : "");
            if (used >= COLUMN) fputc('\n', stream);
            fprintf(stream, "%*s%s\n", used >= COLUMN ? COLUMN : COLUMN - used, "", flag->help);
        }
    }
    fputs(help_end, stream);
}

static const struct flag *find_flag(const char *name, size_t length) {
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        if (flag->name && strlen(flag->name) == length && memcmp(flag->name, name, length) == 0) return flag;
    return NULL;
}

bool flag_apply(struct options *options, const struct flag *flag, const char *value, struct failure *failure) {
    void *field = (char *)options + flag->field;
    switch (flag->kind) {
    case SWITCH: *(bool *)field = true; return true;
    case TEXT: *(const char **)field = value; return true;
    case COUNT: return parse_count(value, flag->counts, field, failure);
    case REAL: return parse_real(value, flag->low, flag->high, field, failure);
    case DURATION: return parse_duration(value, flag->low, flag->high, field, failure);
    case CHOICE: return parse_choice(value, flag->value, field, failure);
    default: return flag->apply(options, value, failure);
    }
}

bool flag_read(int argc, char **argv, int *next, const struct flag **found, const char **value,
               struct failure *failure) {
    const char *word = argv[(*next)++];
    size_t length = word[1] == '-' ? strcspn(word, "=") : strlen(word);
    const struct flag *flag = *found = find_flag(word, length);
    if (!flag) return FAIL(failure, "unknown flag '%.*s'; --help lists them", (int)length, word);
    *value = "";
    if (word[length] == '=') {
        if (!flag->value) return FAIL(failure, "%s takes no value", flag->name);
        *value = word + length + 1;
    } else if (flag->value) {
        if (*next == argc) return FAIL(failure, "%s needs a value: %s; see --help", word, flag->value);
        *value = argv[(*next)++];
    }
    return true;
}

const char *flag_name(const struct flag *flag) { return flag->name; }
