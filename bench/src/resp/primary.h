/* Which server is the primary, outside a cluster. Node 0 stands for it. */
#pragma once

#include "resp/discovery.h"

/* Asks the Sentinels, again and again: an old primary may go on answering, or fall silent without hanging up. */
extern const struct inquiry sentinel_inquiry;

/* Only a Sentinel that has begun to replace node 0 answers this one. */
extern const struct inquiry pending_failover_inquiry;

/* Asks node 0 itself, and moves to its primary if it has become a replica. */
extern const struct inquiry role_inquiry;
