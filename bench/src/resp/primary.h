/* Which server is the primary, outside a cluster. Each of these inquiries points node 0 at it. */
#pragma once

#include "resp/discovery.h"

/* Asks the Sentinels, again and again: an old primary may go on answering, or fall silent without hanging up. */
extern const struct inquiry sentinel_inquiry;

/* Asks node 0 itself, which names its primary if it has become a replica. */
extern const struct inquiry role_inquiry;
