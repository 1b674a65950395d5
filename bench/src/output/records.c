#include "output/records.h"

#include <errno.h>
#include <hdr/hdr_histogram_log.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"

enum { FORMAT = 1 };

bool records_open(struct records *records, const struct options *options, struct failure *failure) {
    bool dash = options->json && strcmp(options->json, "-") == 0;
    *records = (struct records){.to_stdout = dash || options->driven || options->check};
    if (options->json_fd && !(records->copy = fdopen((int)options->json_fd, "w")))
        return FAIL(failure, "--json-fd: %s; give a descriptor that is open for writing", strerror(errno));
    if (!options->json || dash || options->check) return true;
    records->file = fopen(options->json, "we");
    return records->file || FAIL(failure, "--json: cannot write %s: %s", options->json, strerror(errno));
}

bool records_close(struct records *records, struct failure *failure) {
    if (records->file && fclose(records->file) != 0 && !records->error) records->error = errno;
    if (records->copy && fclose(records->copy) != 0 && !records->error) records->error = errno;
    return !records->error || FAIL(failure, "the JSON output is incomplete: %s", strerror(records->error));
}

static struct buffer begin(const char *type, const struct test *test) {
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_text(&out, "type", type);
    json_text(&out, "test", test->title.bytes);
    return out;
}

static void finish(struct records *records, struct buffer *out) {
    buffer_printf(out, "}\n");
    FILE *streams[] = {records->file, records->copy, records->to_stdout ? stdout : NULL};
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        if (streams[i] && (fputs(out->bytes, streams[i]) < 0 || fflush(streams[i]) != 0) && !records->error)
            records->error = errno;
    buffer_free(out);
}

/* What a test cannot count is left out, where a zero would pass for a result. */
static bool is_counted(const struct test *test, int count) {
    if (count == COUNT_DELIVERED || count == COUNT_DRAINED || count == COUNT_DROPPED) return test->channels.delivery;
    return (count != COUNT_EXPECTED && count != COUNT_DUPLICATED) || channels_are_timed(&test->channels);
}

static void add_counts(struct buffer *out, const struct test *test, const struct tally *tally) {
    for (int i = 0; i < COUNT_KINDS; i++)
        if (is_counted(test, i)) json_count(out, count_names[i], tally->counts[i]);
}

static void add_histogram(struct buffer *out, struct hdr_histogram *histogram) {
    struct hdr_histogram *empty = histogram ? NULL : histogram_new();
    char *text;
    if (hdr_log_encode(histogram ? histogram : empty, &text) != 0) memory_exhausted();
    json_text(out, "histogram", text);
    free(text);
    hdr_close(empty);
}

static void add_percentiles(struct buffer *out, const char *key, const struct hdr_histogram *histogram) {
    struct latency latency = histogram_summarize(histogram);
    const char *names[] = {"min", "mean", "p50", "p90", "p95", "p99", "p99.9", "p99.99", "max"};
    const double values[] = {latency.min, latency.mean, latency.p50,   latency.p90, latency.p95,
                             latency.p99, latency.p999, latency.p9999, latency.max};
    json_open(out, key, '{');
    for (size_t i = 0; i < COUNT_OF(names); i++) json_real(out, names[i], values[i]);
    json_close(out, '}');
}

static void add_latency(struct buffer *out, struct hdr_histogram *histogram) {
    add_percentiles(out, "latency_ms", histogram);
    add_histogram(out, histogram);
}

/* Left out when there are no samples. */
static void add_timing(struct buffer *out, const char *key, struct hdr_histogram *histogram) {
    if (!histogram_count(histogram)) return;
    json_open(out, key, '{');
    json_count(out, "count", histogram_count(histogram));
    add_latency(out, histogram);
    json_close(out, '}');
}

static void add_timings(struct buffer *out, const struct details *details) {
    for (int i = 0; i < TIMING_KINDS; i++) add_timing(out, timing_names[i], details->timings[i]);
    json_count(out, "full_handshakes", histogram_count(details->timings[TIMING_HANDSHAKE]) - details->resumed);
    json_count(out, "resumed_handshakes", details->resumed);
}

static void add_names(struct buffer *out, const char *key, const char *const *names, size_t count) {
    json_open(out, key, '[');
    for (size_t i = 0; i < count; i++) json_text(out, NULL, names[i]);
    json_close(out, ']');
}

static void add_options(struct buffer *out, const struct plan *plan, const struct test *test) {
    const struct options *options = &plan->options;
    const struct workload *workload = &plan->workload;
    json_count(out, "format", FORMAT);
    json_text(out, "version", RESPMETER_VERSION);
    json_count(out, "seed", options->seed);
    json_count(out, "clients", options->clients);
    json_count(out, "threads", options->threads);
    json_count(out, "part", options->part + 1);
    json_count(out, "parts", options->parts);
    json_count(out, "pipeline", options->pipeline);
    if (options->duration) json_real(out, "duration", clock_seconds(options->duration));
    else json_real(out, "requests", (double)test_job_budget(test, options) * test->requests_per_job);
    json_real(out, "warmup", clock_seconds(options->warmup));
    json_real(out, "slice", clock_seconds(options->slice));
    json_bool(out, "paced", options_paced(options));
    json_real(out, "rps", options->rate);
    json_count(out, "keys", workload->keys.count);
    json_count(out, "value_min", test_value_sizes(test, &workload->values).low);
    json_count(out, "value_max", test_value_sizes(test, &workload->values).high);
    json_count(out, "resp", options->resp3 ? 3 : 2);
    json_bool(out, "cluster", options->cluster);
    json_bool(out, "allow_errors", options->allow_errors);
    if (test->channels.delivery) {
        json_count(out, test->channels.delivery == DELIVERY_STREAM ? "consumers" : "subscribers",
                   test->channels.subscribers);
        json_count(out, "channels", test->channels.count);
    }
    json_open(out, "counters", '[');
    for (int i = 0; i < COUNT_KINDS; i++)
        if (is_counted(test, i)) json_text(out, NULL, count_names[i]);
    json_close(out, ']');
    add_names(out, "timings", timing_names, TIMING_KINDS);
    json_open(out, "commands", '[');
    for (size_t i = 0; i < test->commands.count; i++) json_text(out, NULL, test->commands.names[i]);
    json_close(out, ']');
}

void records_plan(struct records *records, const struct plan *plan, const struct test *test) {
    struct buffer out = begin("plan", test);
    add_options(&out, plan, test);
    workload_describe(test, &plan->options, &out);
    finish(records, &out);
}

static void write_start(struct records *records, const struct result *result) {
    const struct details *setup = &result->setup.details;
    struct buffer out = begin("start", result->test);
    add_options(&out, result->plan, result->test);
    json_text(&out, "address", result->plan->topology.nodes[0].name);
    json_text(&out, "tls_version", setup->tls.version);
    json_text(&out, "tls_cipher", setup->tls.cipher);
    json_text(&out, "tls_group", setup->tls.group);
    json_open(&out, "setup", '{');
    json_real(&out, "seconds", clock_seconds(result->setup.length));
    add_timings(&out, setup);
    json_close(&out, '}');
    finish(records, &out);
}

static void add_traffic(struct buffer *out, const struct tally *tally) {
    for (int i = COUNT_BYTES_SENT; i <= COUNT_ASKS; i++) json_count(out, count_names[i], tally->counts[i]);
}

static void add_sliced_commands(struct buffer *out, const struct command_names *commands, const struct slice *slice) {
    if (!slice->command_count) return;
    json_open(out, "commands", '{');
    for (size_t i = 0; i < slice->command_count; i++) {
        json_open(out, commands->names[i], '{');
        json_count(out, "ops", slice->commands[i].counts[COUNT_OPS]);
        add_traffic(out, &slice->commands[i]);
        add_histogram(out, slice->commands[i].latency);
        json_close(out, '}');
    }
    json_close(out, '}');
}

static void write_slice(struct records *records, const struct event *event) {
    const struct result *result = event->result;
    const struct tally *slice = event->tally;
    struct buffer out = begin("slice", result->test);
    json_real(&out, "t", clock_seconds(result->window));
    json_real(&out, "time", event->began + clock_seconds(event->length));
    json_real(&out, "seconds", clock_seconds(event->length));
    add_counts(&out, result->test, slice);
    if (result_knows_backlog(result)) json_count(&out, "backlog", tally_backlog(&result->total));
    json_real(&out, "ops_last_second", result_ops_last_second(result));
    add_sliced_commands(&out, &result->test->commands, event->slice);
    if (histogram_count(slice->latency)) add_latency(&out, slice->latency);
    else add_histogram(&out, slice->latency);
    finish(records, &out);
}

static void add_part(struct buffer *out, const char *name, const struct result *result, const struct tally *tally) {
    json_open(out, name, '{');
    for (int i = COUNT_OPS; i <= COUNT_MISSES; i++) json_count(out, count_names[i], tally->counts[i]);
    json_real(out, "ops_per_sec", result_rate(result, tally->counts[COUNT_OPS]));
    add_latency(out, tally->latency);
}

static void add_parts(struct buffer *out, const struct result *result) {
    const struct command_names *commands = &result->test->commands;
    const struct details *details = &result->details;
    json_open(out, "commands", '{');
    for (size_t i = 0; i < commands->count; i++) {
        struct tally command = *result_command(result, i);
        /* A blocking read's own entry has its waits. */
        if (commands->count == 1 && !histogram_count(command.latency)) command.latency = details->timings[TIMING_WAIT];
        add_part(out, commands->names[i], result, &command);
        if (result->plan->options.by_command) add_traffic(out, &command);
        json_close(out, '}');
    }
    json_close(out, '}');
    json_open(out, "nodes", '{');
    for (size_t i = 0; i < details->node_count; i++) {
        add_part(out, details->nodes[i].name, result, &details->nodes[i].tally);
        json_count(out, "redirects", details->nodes[i].tally.counts[COUNT_REDIRECTS]);
        add_timing(out, timing_names[TIMING_FROM_WRITE], details->nodes[i].from_write);
        json_close(out, '}');
    }
    json_close(out, '}');
}

static void add_problems(struct buffer *out, const struct result *result) {
    const struct details *details = &result->details;
    json_open(out, "errors_by_kind", '{');
    for (size_t i = 0; i < details->error_kind_count; i++)
        json_count(out, details->errors[i].kind, details->errors[i].count);
    json_close(out, '}');
    json_open(out, "gaps", '[');
    for (size_t i = 0; i < details->gaps.count; i++) {
        json_open(out, NULL, '{');
        json_real(out, "t", clock_seconds(details->gaps.list[i].start));
        json_real(out, "seconds", clock_seconds(details->gaps.list[i].length));
        json_close(out, '}');
    }
    json_close(out, ']');
    json_open(out, "failovers", '[');
    for (size_t i = 0; i < details->failovers.count; i++) {
        json_open(out, NULL, '{');
        json_real(out, "t", clock_seconds(details->failovers.list[i].time));
        json_text(out, "address", details->failovers.list[i].address);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_bool(out, "ended_in_gap", result->details.ended_in_gap);
    json_bool(out, "interrupted", result->interrupted);
    json_text(out, "failure", failure_is_set(&result->failure) ? result->failure.text : NULL);
    json_open(out, "warnings", '[');
    for (size_t i = 0; i < result->warning_count; i++) {
        json_open(out, NULL, '{');
        json_text(out, "name", result->warnings[i].name);
        json_text(out, "message", result->warnings[i].message);
        json_text(out, "remedy", result->warnings[i].remedy);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void add_losses(struct buffer *out, const struct losses *losses) {
    bool known = !failure_is_set(&losses->unknown);
    json_count(out, "acknowledged", losses->acknowledged);
    json_count(out, "indeterminate", losses->indeterminate);
    json_count(out, "refused", losses->refused);
    if (known) json_count(out, "lost", losses->lost);
    else json_text(out, "lost", NULL);
    json_open(out, "lost_periods", '[');
    for (size_t i = 0; known && i < losses->period_count; i++) {
        json_open(out, NULL, '{');
        json_real(out, "t", clock_seconds(losses->periods[i].start));
        json_real(out, "seconds", clock_seconds(losses->periods[i].end - losses->periods[i].start));
        json_count(out, "writes", losses->periods[i].writes);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void add_delivery(struct buffer *out, const struct result *result) {
    const struct details *details = &result->details;
    if (!result->test->channels.delivery) return;
    if (result_knows_backlog(result)) json_count(out, "undelivered", tally_backlog(&result->total));
    if (details->timings[TIMING_DELIVERY]) add_percentiles(out, "delivery_ms", details->timings[TIMING_DELIVERY]);
    json_open(out, "drops", '[');
    for (const struct drop *drop = details->drops; drop < details->drops + details->drop_count; drop++) {
        json_open(out, NULL, '{');
        json_count(out, "subscriber", drop->subscriber);
        json_real(out, "t", clock_seconds(drop->time));
        json_count(out, "received", drop->received);
        if (drop->missed != UNSET) json_count(out, "missed", drop->missed);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_summary(struct records *records, const struct result *result) {
    const struct details *details = &result->details;
    struct buffer out = begin("summary", result->test);
    add_counts(&out, result->test, &result->total);
    add_delivery(&out, result);
    json_real(&out, "began", result->began);
    json_real(&out, "seconds", clock_seconds(result->window));
    json_real(&out, "ops_per_sec", result_rate(result, result->total.counts[COUNT_OPS]));
    json_real(&out, "jobs_per_sec", result_rate(result, result->total.counts[COUNT_JOBS]));
    add_latency(&out, result->total.latency);
    json_bool(&out, "latency_is_lower_bound", tally_abandoned(&result->total) > 0);
    add_timings(&out, details);
    add_parts(&out, result);
    if (result->test->replays) json_count(&out, "distinct_keys", cardinality_count(&details->keys));
    json_open(&out, "warmup", '{');
    json_real(&out, "seconds", clock_seconds(result->warmup.length));
    json_count(&out, "ops", result->warmup.tally.counts[COUNT_OPS]);
    json_count(&out, "errors", result->warmup.tally.counts[COUNT_ERRORS]);
    json_close(&out, '}');
    json_open(&out, "generator", '{');
    json_real(&out, "cpu_seconds", clock_seconds(details->cpu));
    json_real(&out, "spin_seconds", clock_seconds(details->spin));
    json_real(&out, "busy", result_busy(result));
    json_close(&out, '}');
    if (result->test->numbers_writes) add_losses(&out, &result->losses);
    add_problems(&out, result);
    finish(records, &out);
}

static void write_answer(struct records *records, const struct event *event) {
    struct buffer out = begin(event->kind == EVENT_READY ? "ready" : "done", event->result->test);
    if (event->kind == EVENT_DONE) {
        add_counts(&out, event->result->test, event->tally);
        json_real(&out, "began", event->began);
        json_real(&out, "seconds", clock_seconds(event->length));
        json_bool(&out, "finished", event->finished);
    }
    finish(records, &out);
}

bool records_consume(void *state, const struct event *event) {
    struct records *records = state;
    if (!records->file && !records->copy && !records->to_stdout) return true;
    switch (event->kind) {
    case EVENT_START: write_start(records, event->result); break;
    case EVENT_SLICE: write_slice(records, event); break;
    case EVENT_SUMMARY: write_summary(records, event->result); break;
    case EVENT_READY:
    case EVENT_DONE: write_answer(records, event); break;
    }
    return !records->error;
}
