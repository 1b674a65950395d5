#include "run/warnings.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/memory.h"

#define SATURATED 0.9
/* Below this, starting the threads outweighs the work, and the busy share means nothing. */
#define SHORTEST_JUDGED (20 * MILLISECOND)

__attribute__((format(printf, 4, 5))) static void warn(struct result *result, const char *name, const char *remedy,
                                                       const char *format, ...) {
    result->warnings = memory_extend(result->warnings, result->warning_count, sizeof *result->warnings);
    struct warning *warning = &result->warnings[result->warning_count++];
    *warning = (struct warning){.name = name, .remedy = remedy};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warning->message, sizeof warning->message, format, arguments);
    va_end(arguments);
}

static bool is_saturated(const struct result *result) {
    return result->window >= SHORTEST_JUDGED && result_busy(result) > SATURATED;
}

/* A generator that stalls and then catches up reaches the rate, and leaves its stall in the latency. */
static void check_punctuality(struct result *result) {
    uint64_t own = (result->details.late - result->details.blocked) / result->plan->options.threads;
    if (own > SHORTEST_JUDGED && own > result->window / 100)
        warn(
            result, "generator_late", "Give the generator cores of its own, or read the latency from the write.",
            "The generator was behind its schedule for %.3f s with clients free: the latency's tail is partly its own.",
            clock_seconds(own));
}

static void check_rate(struct result *result) {
    const struct details *details = &result->details;
    const uint64_t *counts = result->total.counts;
    uint64_t answered = counts[COUNT_OPS] + counts[COUNT_ERRORS], missing = tally_abandoned(&result->total);
    bool behind = details->behind > 20 * MILLISECOND && details->behind > result->window / 50;
    if (!options_paced(&result->plan->options)) return;
    if (details->paused / result->plan->options.threads > result->window / 50)
        warn(result, "clients_waiting", "Raise -c, or shorten the reads' timeout.",
             "The rate asked for was not offered: for %.3f s, blocking reads left no client free.",
             clock_seconds(details->paused / result->plan->options.threads));
    if (!behind && missing <= answered / 50) {
        check_punctuality(result);
        return;
    }
    bool generator = is_saturated(result) || details->late > 2 * details->blocked + result->window / 100;
    warn(result, "rate_not_reached",
         generator ? "Add --threads or cores, or lower the rate."
                   : "Lower the rate, or allow more requests in flight with -c or -P.",
         "The rate asked for was not reached: %.0f replies per second came back. The %s fell behind.",
         result_rate(result, answered), generator ? "generator" : "server");
}

/* Errors that say that the test is set up wrongly. To accept them would be to measure refusals. */
static const struct {
    const char *kind, *remedy;
} remedies[] = {
    {"NOSCRIPT", "The server does not have that script: give its file with --script, or send SCRIPT LOAD first."},
    {"NOGROUP", "The stream has no such group: load a snapshot that has it, or send XGROUP CREATE first."},
    {"MOVED", "The server is a node of a cluster: add --cluster."},
    {"ASK", "The server is a node of a cluster: add --cluster."},
    {"CROSSSLOT", "In a cluster the keys of one command must share a slot: give them one {hash tag}."},
    {"CLUSTERDOWN", "The cluster is down: wait until CLUSTER INFO says cluster_state:ok."},
    {"LOADING", "The server is still loading its data: wait until INFO says loading:0."},
    {"READONLY", "The server is a replica: send writes to its primary, which ROLE names."},
    {"MASTERDOWN", "The server is a replica that has lost its primary: use the primary, or wait for the link."},
    {"NOAUTH", "The server asks for a password: give it with -a."},
    {"NOPERM", "This user may not do that: give another with --user, or change its ACL."},
    {"OOM", "The server is at its maxmemory: raise that, set a maxmemory-policy that evicts, or write less."},
    {"MISCONF", "The server cannot save, and so refuses writes: see its log, and check its disk."},
    {"BUSY", "A script is keeping the server busy: wait for it, or send SCRIPT KILL."},
    {"WRONGTYPE", "Those keys hold another type: use other keys, or delete them first."},
};

static const char *remedy_for(const struct error_kind *error, const struct options *options) {
    bool redirect = strcmp(error->kind, "MOVED") == 0 || strcmp(error->kind, "ASK") == 0;
    if (redirect && options->cluster) return "The nodes disagree on who has a slot: run redis-cli --cluster check.";
    for (size_t i = 0; i < COUNT_OF(remedies); i++)
        if (strcmp(error->kind, remedies[i].kind) == 0) return remedies[i].remedy;
    return NULL;
}

/* The first kind that has a remedy of its own, since it may be the cause of the others. */
static const struct error_kind *leading_error(const struct details *details, const struct options *options) {
    for (size_t i = 0; i < details->error_kind_count; i++)
        if (remedy_for(&details->errors[i], options)) return &details->errors[i];
    return &details->errors[0];
}

const char *warnings_remedy_for_errors(const struct result *result) {
    const struct options *options = &result->plan->options;
    const struct details *details = result->details.error_kind_count ? &result->details : &result->warmup.details;
    const char *remedy = details->error_kind_count ? remedy_for(leading_error(details, options), options) : NULL;
    return remedy ? remedy : "Errors are not operations. Mend their cause; --allow-errors accepts them.";
}

static void check_replies(struct result *result) {
    const uint64_t *counts = result->total.counts;
    const struct gaps *gaps = &result->details.gaps;
    if (counts[COUNT_ERRORS])
        warn(result, "error_replies", warnings_remedy_for_errors(result),
             "%" PRIu64 " replies were errors, such as: %s.", counts[COUNT_ERRORS],
             leading_error(&result->details, &result->plan->options)->example);
    if (tally_abandoned(&result->total))
        warn(result, "latency_lower_bound",
             "Check the server for a stall; for slow commands, raise --drain or --timeout.",
             "Latency is a lower bound: %" PRIu64 " requests were unanswered, %" PRIu64 " unsent and %" PRIu64
             " timed out, and count at their age.",
             counts[COUNT_UNANSWERED], counts[COUNT_UNSENT], counts[COUNT_TIMED_OUT]);
    if (counts[COUNT_DISCONNECTS] && result->plan->options.reconnect)
        warn(result, "connection_lost", "The gap is part of the measured window. See the server's log for its cause.",
             "%" PRIu64 " connections were lost, leaving a gap of %.3f s in all.", counts[COUNT_DISCONNECTS],
             clock_seconds(gaps->total));
    if (counts[COUNT_MISSES] && !counts[COUNT_HITS])
        warn(result, "all_misses", "Fill the keys first, as with -t set,get and the same -r.",
             "Every lookup missed, so no value was read.");
    uint64_t samples = histogram_count(result->total.latency);
    if (!samples && result->test->has_blocking_reads && !counts[COUNT_ERRORS])
        warn(result, "only_waits", "Read their times as waits, or add commands that do not block.",
             "There is no latency, since every request was a blocking read: %" PRIu64 " were answered, and %" PRIu64
             " still waited at the end.",
             counts[COUNT_OPS], counts[COUNT_WAITING]);
    if (samples && samples < 1000)
        warn(result, "few_samples", "Raise -n or --duration.",
             "Too few samples (%" PRIu64 ") for p%s: it only repeats the maximum.", samples,
             samples < 100 ? "99" : "99.9");
}

static void check_retries(struct result *result) {
    const uint64_t *counts = result->total.counts;
    if (counts[COUNT_RETRIED])
        warn(result, "requests_retried", "Their latency counts from the first attempt. See the server's log.",
             "%" PRIu64 " requests failed and were held for a retry, with %" PRIu64 " retries in all. One cause: %s.",
             counts[COUNT_RETRIED], counts[COUNT_RETRIES], result->details.retry_cause);
}

static void check_misses(struct result *result) {
    double allowed = result->plan->options.miss_warning, worst = allowed;
    const char *name = NULL;
    for (size_t i = 0; i < result->test->commands.count; i++) {
        const uint64_t *counts = result_command(result, i)->counts;
        if (!counts[COUNT_MISSES]) continue;
        double percent = 100 * (double)counts[COUNT_MISSES] / (double)(counts[COUNT_HITS] + counts[COUNT_MISSES]);
        if (percent <= worst) continue;
        worst = percent;
        name = result->test->commands.names[i];
    }
    if (name)
        warn(result, "miss_rate", "Fill the keys first, or read from fewer of them.",
             "The miss rate of %s was %.4g%%, above the threshold of %.15g%%.", name, worst, allowed);
}

static void check_writes(struct result *result) {
    const struct losses *losses = &result->losses;
    if (result->total.counts[COUNT_SHORT_WAITS])
        warn(result, "short_waits", "Check the replicas with INFO replication, or give WAIT a longer timeout.",
             "%" PRIu64 " WAITs returned fewer replicas than they asked for.", result->total.counts[COUNT_SHORT_WAITS]);
    if (failure_is_set(&losses->unknown))
        warn(result, "losses_unknown", "A primary must answer at the end: raise --read-back-timeout or --duration.",
             "The writes could not be read back, so it is unknown how many were lost: %.400s.", losses->unknown.text);
}

static void check_delivery(struct result *result) {
    const uint64_t *counts = result->total.counts;
    bool streams = result->test->channels.delivery == DELIVERY_STREAM;
    if (counts[COUNT_DROPPED])
        warn(result, "subscriber_dropped",
             "See the server's log. It drops a subscriber that falls behind by its client-output-buffer-limit: raise "
             "that, lower the rate, or add --threads.",
             "%" PRIu64 " of the %s lost the connection.", counts[COUNT_DROPPED],
             streams ? "consumers" : "subscribers");
    if (result_knows_backlog(result) && tally_backlog(&result->total))
        warn(result, "undelivered",
             streams ? "Add --consumers, lower the rate, or wait longer with --drain."
                     : "Check for dropped subscribers or a stalled server, or wait longer with --drain.",
             "%" PRIu64 " of %" PRIu64 " messages were never delivered, and the delivery latency leaves them out.",
             tally_backlog(&result->total), counts[COUNT_EXPECTED]);
}

void warnings_add(struct result *result) {
    if (is_saturated(result))
        warn(result, "generator_saturated",
             result->test->keeps_clients && !options_paced(&result->plan->options)
                 ? "Add --threads and as many --replay-copies, or give it cores of its own."
                 : "Add --threads, give it cores of its own, or raise -P.",
             "The generator was saturated (a thread was busy %.0f%% of the time): this may be the generator's limit, "
             "not the server's.",
             100 * result_busy(result));
    check_rate(result);
    check_replies(result);
    check_retries(result);
    check_misses(result);
    check_writes(result);
    check_delivery(result);
    if (result->details.sentinel_silence > SECOND)
        warn(result, "sentinel_silent", "Check the Sentinels, and name each with a --sentinel of its own.",
             "No Sentinel answered for %.3f s, so a failover in that time was followed late or not at all.",
             clock_seconds(result->details.sentinel_silence));
    if (result->test->names_one_key)
        warn(result, "one_key", "Add -r to spread the requests over a keyspace.",
             "Without -r, every request names one key, as in redis-benchmark.");
    if (result->test->recording.skipped_lines)
        warn(result, "replay_skipped",
             "Commands such as SELECT and AUTH belong to the captured connections; flags set up ours.",
             "%" PRIu64 " lines of the capture were not replayed: commands about a connection, or incomplete ones.",
             result->test->recording.skipped_lines);
    if (result->test->dealt_because && result->plan->options.clients > 1)
        warn(result, "replay_order", result->test->dealt_because,
             "The capture's lines were dealt to %" PRIu64
             " clients in turn, so the order of each captured client was lost.",
             result->plan->options.clients);
    if (result->setup.details.wrong_name)
        warn(result, "certificate_name", "Give its name with -h or --sni; --verify-name makes this an error.",
             "The server's certificate is trusted, but does not name this host.");
}
