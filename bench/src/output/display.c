#include "output/display.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static void print_csv(struct display *display, const char *title, double rate, struct latency latency) {
    if (!display->header_shown)
        puts("\"test\",\"rps\",\"avg_latency_ms\",\"min_latency_ms\",\"p50_latency_ms\",\"p95_latency_ms\",\"p99_"
             "latency_ms\",\"max_latency_ms\"");
    display->header_shown = true;
    putchar('"');
    for (; *title; title++) {
        if (*title == '"') putchar('"');
        putchar(*title);
    }
    printf("\",\"%.2f\",\"%.3f\",\"%.3f\",\"%.3f\",\"%.3f\",\"%.3f\",\"%.3f\"\n", rate, latency.mean, latency.min,
           latency.p50, latency.p95, latency.p99, latency.max);
}

static void print_setup(const struct result *result) {
    const struct options *options = &result->plan->options;
    const struct values *values = &result->plan->workload.values;
    const struct tls_facts *tls = &result->setup.details.tls;
    printf("  %" PRIu64 " parallel clients, pipeline %" PRIu64 ", %" PRIu64 " thread%s\n", options->clients,
           options->pipeline, options->threads, options->threads == 1 ? "" : "s");
    struct range sizes = test_value_sizes(result->test, values);
    printf("  %" PRIu64, sizes.low);
    if (sizes.high > sizes.low) printf(" to %" PRIu64, sizes.high);
    printf(" bytes payload\n");
    if (tls->version) printf("  %s, %s\n", tls->version, tls->cipher);
    printf("  set-up took %.3f seconds", clock_seconds(result->setup.length));
    if (options->warmup) printf(", warm-up %.2f", clock_seconds(result->warmup.length));
    printf("; seed %" PRIu64 "\n", options->seed);
}

static void print_counts(const struct result *result) {
    const uint64_t *counts = result->total.counts;
    const struct details *details = &result->details;
    uint64_t lookups = counts[COUNT_HITS] + counts[COUNT_MISSES];
    if (lookups)
        printf("  %" PRIu64 " hits, %" PRIu64 " misses (%.1f%% hits)\n", counts[COUNT_HITS], counts[COUNT_MISSES],
               100 * (double)counts[COUNT_HITS] / (double)lookups);
    if (result->test->has_sequences)
        printf("  %" PRIu64 " jobs, %.2f per second\n", counts[COUNT_JOBS], result_rate(result, counts[COUNT_JOBS]));
    if (result->test->replays)
        printf("  %s%" PRIu64 " distinct keys\n", details->keys.halvings ? "about " : "",
               cardinality_count(&details->keys));
    if (counts[COUNT_WAITING])
        printf("  %" PRIu64 " requests were left waiting in or behind a blocking read\n", counts[COUNT_WAITING]);
    if (counts[COUNT_REDIRECTS]) printf("  %" PRIu64 " redirects followed\n", counts[COUNT_REDIRECTS]);
    if (counts[COUNT_CONNECTS])
        printf("  %" PRIu64 " connections opened, %.2f per second\n", counts[COUNT_CONNECTS],
               result_rate(result, counts[COUNT_CONNECTS]));
    if (details->timings[TIMING_HANDSHAKE])
        printf("  %" PRIu64 " full and %" PRIu64 " resumed TLS handshakes\n",
               histogram_count(details->timings[TIMING_HANDSHAKE]) - details->resumed, details->resumed);
    for (size_t i = 0; i < details->error_kind_count; i++)
        printf("  %" PRIu64 " errors of kind %s\n", details->errors[i].count, details->errors[i].kind);
    for (size_t i = 0; i < details->failovers.count; i++)
        printf("  followed a failover to %s at %.3f\n", details->failovers.list[i].address,
               clock_seconds(details->failovers.list[i].time));
    for (size_t i = 0; i < details->gaps.count; i++)
        printf("  a gap of %.3f seconds at %.3f\n", clock_seconds(details->gaps.list[i].length),
               clock_seconds(details->gaps.list[i].start));
}

static void print_losses(FILE *stream, const char *lead, const struct losses *losses) {
    bool known = !failure_is_set(&losses->unknown);
    fprintf(stream, "%s%" PRIu64 " writes acknowledged, ", lead, losses->acknowledged);
    if (known) fprintf(stream, "%" PRIu64 " of them lost", losses->lost);
    else fputs("unknown how many lost", stream);
    fprintf(stream, "; %" PRIu64 " indeterminate, %" PRIu64 " refused\n", losses->indeterminate, losses->refused);
    for (const struct loss_period *at = losses->periods; known && at < losses->periods + losses->period_count; at++)
        fprintf(stream, "  %" PRIu64 " lost writes were acknowledged from %.3f to %.3f seconds\n", at->writes,
                clock_seconds(at->start), clock_seconds(at->end));
}

static void print_delivery(const struct result *result) {
    enum { DROPS_SHOWN = 5 };
    const struct channels *channels = &result->test->channels;
    const struct details *details = &result->details;
    const uint64_t *counts = result->total.counts;
    const char *who = channels->delivery == DELIVERY_STREAM ? "consumer" : "subscriber";
    printf("  %" PRIu64 " %s%s: %" PRIu64 " messages delivered", channels->subscribers, who,
           channels->subscribers == 1 ? "" : "s", counts[COUNT_DELIVERED]);
    if (result_knows_backlog(result))
        printf(" of %" PRIu64 " expected, %" PRIu64 " never delivered", counts[COUNT_EXPECTED],
               tally_backlog(&result->total));
    if (channels_are_timed(channels)) printf(", %" PRIu64 " duplicated", counts[COUNT_DUPLICATED]);
    putchar('\n');
    for (size_t i = 0; i < details->drop_count && i < DROPS_SHOWN; i++) {
        const struct drop *drop = &details->drops[i];
        printf("  %s %" PRIu64 " was dropped at %.3f; it received %" PRIu64, who, drop->subscriber,
               clock_seconds(drop->time), drop->received);
        if (drop->missed != UNSET) printf(" and missed %" PRIu64, drop->missed);
        putchar('\n');
    }
}

static void print_row(const struct result *result, const char *name, const struct hdr_histogram *histogram,
                      uint64_t count) {
    if (!histogram_count(histogram)) return;
    struct latency latency = histogram_summarize(histogram);
    printf("  %-22s %12.2f %9.3f %9.3f %9.3f %9.3f\n", name, result_rate(result, count), latency.p50, latency.p99,
           latency.p999, latency.max);
}

static void print_breakdown(const struct result *result) {
    const struct details *details = &result->details;
    const struct command_names *commands = &result->test->commands;
    uint64_t ops = result->total.counts[COUNT_OPS];
    printf("\n  %-22s %12s %9s %9s %9s %9s\n", "latency (msec)", "per second", "p50", "p99", "p99.9", "max");
    print_row(result, details->timings[TIMING_FROM_WRITE] ? "from the due time" : "all requests", result->total.latency,
              ops);
    print_row(result, "from the write", details->timings[TIMING_FROM_WRITE], ops);
    for (size_t i = 0; commands->count > 1 && i < commands->count; i++) {
        const struct tally *command = result_command(result, i);
        print_row(result, commands->names[i], command->latency, command->counts[COUNT_OPS]);
    }
    for (const struct node_tally *node = details->nodes; node && node < details->nodes + details->node_count; node++) {
        print_row(result, node->name, node->tally.latency, node->tally.counts[COUNT_OPS]);
        print_row(result, "  from the write", node->from_write, node->tally.counts[COUNT_OPS]);
    }
    for (int i = 0; i < TIMING_KINDS; i++)
        if (timing_labels[i])
            print_row(result, timing_labels[i], details->timings[i],
                      histogram_count(details->timings[i]) -
                          (i == TIMING_DELIVERY ? result->total.counts[COUNT_DRAINED] : 0));
}

/* The heading, the first line and the summary keep redis-benchmark's wording, which scripts look for. */
static void print_full(const struct result *result, double rate, struct latency latency) {
    printf("====== %s ======\n", result->test->title.bytes);
    printf("  %" PRIu64 " requests completed in %.2f seconds\n", result->total.counts[COUNT_OPS],
           clock_seconds(result->window));
    print_setup(result);
    print_counts(result);
    if (result->test->channels.delivery) print_delivery(result);
    if (result->test->numbers_writes) print_losses(stdout, "  ", &result->losses);
    if (histogram_count(result->total.latency) || result->details.timings[TIMING_WAIT]) print_breakdown(result);
    printf("\nSummary:\n  throughput summary: %.2f requests per second\n  latency summary (msec):\n", rate);
    printf("    %9s %9s %9s %9s %9s %9s\n", "avg", "min", "p50", "p95", "p99", "max");
    printf("    %9.3f %9.3f %9.3f %9.3f %9.3f %9.3f\n\n", latency.mean, latency.min, latency.p50, latency.p95,
           latency.p99, latency.max);
}

static void print_line(const struct result *result, double rate, struct latency latency) {
    const struct hdr_histogram *delivery = result->details.timings[TIMING_DELIVERY];
    printf("%s: %.2f requests per second, p50=%.3f msec", result->test->title.bytes, rate, latency.p50);
    if (delivery) printf(", delivery p50=%.3f msec", histogram_summarize(delivery).p50);
    putchar('\n');
}

bool display_consume(void *state, const struct event *event) {
    if (event->kind != EVENT_SUMMARY) return true;
    struct display *display = state;
    const struct result *result = event->result;
    const struct options *options = &result->plan->options;
    const char *title = result->test->title.bytes;
    double rate = result_rate(result, result->total.counts[COUNT_OPS]);
    struct latency latency = histogram_summarize(result->total.latency);
    if (display->shows_results) {
        if (options->csv) print_csv(display, title, rate, latency);
        else if (options->quiet) print_line(result, rate, latency);
        else print_full(result, rate, latency);
        if (result->test->numbers_writes && (options->csv || options->quiet))
            print_losses(options->csv ? stderr : stdout, "DURABILITY: ", &result->losses);
        if ((fflush(stdout) != 0 || ferror(stdout)) && !display->error) display->error = errno;
    }
    for (size_t i = 0; i < result->warning_count; i++) {
        const struct warning *warning = &result->warnings[i];
        bool one_key = strcmp(warning->name, "one_key") == 0; /* true of the whole run, so said once */
        if (!(one_key && display->one_key_shown))
            fprintf(stderr, "warning: %.60s: %s\n  %s\n", title, warning->message, warning->remedy);
        display->one_key_shown |= one_key;
    }
    return !display->error || display->is_optional;
}
