/* respmeter-bench: a load generator for Redis-protocol servers. */
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "output/display.h"
#include "output/progress.h"
#include "output/records.h"
#include "resp/hang_up.h"
#include "run/run.h"

static enum exit_status run_with_outputs(const struct plan *plan, struct records *records, struct failure *failure) {
    bool shows_progress = isatty(STDERR_FILENO) && !(records->to_stdout && isatty(STDOUT_FILENO));
    struct display display = {.shows_results = !records->to_stdout};
    const struct consumer consumers[] = {
        {records_consume, records}, {progress_consume, &shows_progress}, {display_consume, &display}, {0}};
    return run_tests(plan, consumers, failure);
}

static enum exit_status execute(struct plan *plan, int argc, char **argv, struct failure *failure) {
    const struct options *options = &plan->options;
    if (!options_parse(&plan->options, argc, argv, failure)) return EXIT_USAGE;
    if (options->help) options_print_help(stdout);
    else if (options->version) puts("respmeter-bench " RESPMETER_VERSION);
    if (options->help || options->version) return EXIT_FINE;

    struct records records;
    if (!plan_prepare(plan, failure) || !records_open(&records, options, failure)) return EXIT_USAGE;
    if (failure_is_set(&plan->workload.ignored)) fprintf(stderr, "warning: %s\n", plan->workload.ignored.text);
    enum exit_status status = EXIT_FINE;
    if (options->check)
        for (size_t i = 0; i < plan->workload.test_count; i++) records_plan(&records, plan, &plan->workload.tests[i]);
    else status = plan_locate(plan, failure) ? run_with_outputs(plan, &records, failure) : EXIT_FAILED;
    if (status == EXIT_FAILED) hang_up_explain(&plan->topology, failure);
    return records_close(&records, failure) ? status : EXIT_FAILED;
}

int main(int argc, char **argv) {
    struct plan *plan = memory_new(1, sizeof *plan);
    struct failure failure = {0};
    enum exit_status status = execute(plan, argc, argv, &failure);
    if (status != EXIT_FINE && failure_is_set(&failure)) fprintf(stderr, "respmeter-bench: %s\n", failure.text);
    plan_free(plan);
    free(plan);
    return (int)status;
}
