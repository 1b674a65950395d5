/* Which server is the primary, outside a cluster. Each of these inquiries points node 0 at it. */
#pragma once

#include "resp/discovery.h"

/* Asks node 0 itself, which names its primary if it has become a replica. */
extern const struct inquiry role_inquiry;
