/* Server URIs: redis://user:password@host:port/db, also with the schemes rediss, valkey and valkeys. */
#pragma once

#include "options.h"

/* Sets the options that the URI gives. A failure never quotes the URI, which may hold a password. */
bool uri_apply(struct options *options, const char *uri, struct failure *failure);
