/* Options and a workload, made from a command line as main() makes them. */
#pragma once

#include "base/split.h"
#include "workload/workload.h"

struct fixture {
    struct split split;
    char **argv;
    struct options options;
    struct workload workload;
    struct failure failure; /* set if the line was refused */
    struct source source;   /* of one thread, once built */
};

/* `line` has redis-cli's quoting. The first stops after the options. */
struct fixture *fixture_parse(const char *line);
struct fixture *fixture_build(const char *line);
/* Builds the workload of a fixture whose options were accepted. */
bool fixture_add_workload(struct fixture *fixture);
/* Adds a test that replays the capture, and returns it; NULL if the capture is refused. */
const struct test *fixture_add_capture(struct fixture *fixture, struct span capture);
void fixture_free(struct fixture *fixture);
