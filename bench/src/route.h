/* Sends each request to its slot's node, and follows the cluster when slots move. */
#pragma once

#include "worker.h"

struct link *route_step(struct worker *worker, struct client *client, const struct flight *flight,
                        const struct step *step);

/* Looks at the reply just scanned. Returns true if it is a redirect, or belongs to a transaction that met one:
 * then it is not to be counted, and the request goes out again. */
bool route_follow(struct worker *worker, struct link *link, const struct request *request);

/* After a node was lost: asks another for the layout, since no MOVED will come from that one. */
void route_refresh(struct worker *worker, uint16_t lost);
