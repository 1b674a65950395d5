/* respmeter-bench: a load generator for Redis-protocol servers. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "options/command_line.h"
#include "options/flags.h"
#include "output/display.h"
#include "output/progress.h"
#include "output/records.h"
#include "request/failure_log.h"
#include "resp/hang_up.h"
#include "run/run.h"
#include "run/verification.h"

/* Or the next file or socket would take such a number, and with it all that is printed. */
static void fill_closed_descriptors(void) {
    int number = open("/dev/null", O_RDWR);
    while (number >= 0 && number <= STDERR_FILENO) number = open("/dev/null", O_RDWR);
    if (number >= 0) close(number);
}

static enum exit_status run_with_outputs(const struct plan *plan, struct records *records, struct failure *failure) {
    bool shows_progress = isatty(STDERR_FILENO) && !(records->to_stdout && isatty(STDOUT_FILENO));
    struct display display = {.shows_results = !records->to_stdout,
                              .is_optional = records->file && !plan->options.loop};
    const struct consumer consumers[] = {
        {records_consume, records}, {progress_consume, &shows_progress}, {display_consume, &display}, {0}};
    enum exit_status status = run_tests(plan, consumers, failure);
    /* A reader that leaves, as `head` does, has all that it wants, and the file has the rest. */
    if (status != EXIT_FINE || !display.error || (display.error == EPIPE && display.is_optional)) return status;
    failure_set(failure, "standard output could not be written: %s; %s", strerror(display.error),
                display.is_optional ? "the --json file has the results" : "the results are incomplete");
    return EXIT_FAILED;
}

static enum exit_status fail_on_output(struct failure *failure) {
    failure_set(failure, "standard output could not be written: %s", strerror(errno));
    return EXIT_FAILED;
}

static enum exit_status print_split(int argc, char **argv, struct failure *failure) {
    struct buffer json = {0};
    enum exit_status status = command_line_split(argc, argv, &json, failure) ? EXIT_FINE : EXIT_USAGE;
    if (status == EXIT_FINE && (puts(json.bytes) == EOF || fflush(stdout) != 0)) status = fail_on_output(failure);
    buffer_free(&json);
    return status;
}

static enum exit_status verify(struct plan *plan, struct failure *failure) {
    if (!plan_prepare(plan, failure) || !verification_check(plan, failure)) return EXIT_USAGE;
    bool fine = plan_locate(plan, failure) && verification_run(plan, failure);
    fflush(stdout); /* before the failure, where both go to one file */
    return fine ? EXIT_FINE : EXIT_FAILED;
}

static enum exit_status execute(struct plan *plan, int argc, char **argv, struct failure *failure) {
    if (argc > 1 && strcmp(argv[1], "--split") == 0) return print_split(argc - 1, argv + 1, failure);
    const struct options *options = &plan->options;
    if (!command_line_parse(&plan->options, argc, argv, failure)) return EXIT_USAGE;
    if (options->help) flags_print_help(stdout);
    else if (options->version) puts("respmeter-bench " RESPMETER_VERSION);
    if (options->help || options->version)
        return fflush(stdout) == 0 || errno == EPIPE ? EXIT_FINE : fail_on_output(failure);
    if (options->verify) return verify(plan, failure);

    struct records records;
    if (!plan_prepare(plan, failure) || !failure_log_open(&plan->failure_log, options, failure) ||
        !records_open(&records, options, failure))
        return EXIT_USAGE;
    if (failure_is_set(&plan->workload.ignored)) fprintf(stderr, "warning: %s\n", plan->workload.ignored.text);
    enum exit_status status = EXIT_FINE;
    if (options->check)
        for (size_t i = 0; i < plan->workload.test_count; i++) records_plan(&records, plan, &plan->workload.tests[i]);
    else status = plan_locate(plan, failure) ? run_with_outputs(plan, &records, failure) : EXIT_FAILED;
    if (status == EXIT_FAILED) hang_up_explain(&plan->topology, failure);
    return records_close(&records, failure) ? status : EXIT_FAILED;
}

int main(int argc, char **argv) {
    fill_closed_descriptors();
    signal(SIGPIPE, SIG_IGN);
    struct plan *plan = memory_new(1, sizeof *plan);
    struct failure failure = {0};
    enum exit_status status = execute(plan, argc, argv, &failure);
    if (!failure_log_close(plan->failure_log, &failure)) status = EXIT_FAILED;
    if (status != EXIT_FINE && failure_is_set(&failure)) fprintf(stderr, "respmeter-bench: %s\n", failure.text);
    plan_free(plan);
    free(plan);
    return (int)status;
}
