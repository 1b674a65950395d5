/* The commands that a new connection sends before it carries load. Their replies are never counted. */
#pragma once

#include "workload/workload.h"

enum greeting_kind {
    GREETING_LOGIN, /* only what it takes to be let in */
    GREETING_AGAIN, /* after a planned reconnect */
    GREETING_FIRST, /* also loads the scripts, and ends in a PING under --ping */
};

struct greeting {
    struct buffer bytes;
    const char *names[LIMIT_SCRIPTS + 6];
    unsigned count;
};

void greeting_init(struct greeting *greeting, enum greeting_kind kind, const struct options *options,
                   const struct workload *workload);
void greeting_add(struct greeting *greeting, const char *name, const char *format, ...);

/* Whether the error in reply number `index` stops the connection from being used, and if so, why. */
bool greeting_is_refused(const struct greeting *greeting, unsigned index, const char *error, struct failure *failure);

/* Whether an error is the server's goodbye to a connection that it will not serve, and if so, why. */
bool greeting_turned_away(const char *error, struct failure *failure);
