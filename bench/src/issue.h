/* Starts jobs, and writes their requests into the links' buffers. */
#pragma once

#include "worker.h"

/* Call it whenever a client may have room: it starts the client's next jobs, or under pacing queues the client
 * for the next one that is due. */
void issue_offer(struct worker *worker, struct client *client);

bool issue_has_room(const struct worker *worker, const struct client *client);
/* `due` is 0 without pacing. */
void issue_job(struct worker *worker, struct client *client, uint64_t due);

/* Queues one step of a flight on a link. A `written` of 0 means the time of the next flush. */
void issue_step(struct worker *worker, struct link *link, struct flight *flight, const struct step *step, bool counted,
                uint64_t written);
/* Queues a command whose reply is not counted. */
void issue_aside(struct worker *worker, struct link *link, struct flight *flight, const char *command,
                 uint64_t written);

/* Sends all that was queued, with one write per link. */
void issue_flush(struct worker *worker);
