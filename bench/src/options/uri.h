/* Server URIs: redis://user:password@host:port/db, also with the schemes rediss, valkey and valkeys. */
#pragma once

#include "options/parse.h"

struct uri {
    char *text; /* the strings point into it; the caller frees it, after a failure too */
    const char *user, *password, *host;
    uint64_t port, database;
    bool secure;
};

/* Sets the fields that the URI gives, and leaves the others. A failure never quotes it, as it may hold a password. */
bool uri_parse(struct uri *uri, const char *text, struct failure *failure);
