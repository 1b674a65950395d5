/* The commands that a new connection sends before it carries load. Their replies are never counted. */
#pragma once

#include "workload/workload.h"

/* Names of commands whose refusal has a remedy of its own. */
#define SENTINEL_AUTH "Sentinel's AUTH"
#define SENTINEL_QUERY "SENTINEL"

enum session_setup_kind {
    SETUP_LOGIN, /* only what it takes to be let in */
    SETUP_AGAIN, /* after a planned reconnect */
    SETUP_FIRST, /* also loads the scripts, and ends in a PING under --ping */
};

struct session_setup {
    struct buffer bytes;
    const char *names[LIMIT_SCRIPTS + 8];
    unsigned count;
};

void session_setup_init(struct session_setup *setup, enum session_setup_kind kind, const struct options *options,
                        const struct workload *workload);
void session_setup_add(struct session_setup *setup, const char *name, const char *format, ...);

/* Whether the error in reply number `index` stops the connection from being used, and if so, why. */
bool session_setup_is_refused(const struct session_setup *setup, unsigned index, const char *error,
                              struct failure *failure);

/* Whether an error is the server's goodbye to a connection that it will not serve, and if so, why. */
bool session_setup_is_rejection(const char *error, struct failure *failure);
