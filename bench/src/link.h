/* The life of a link: connect, handshake, greet, carry load, and close or fail. */
#pragma once

#include "worker.h"

enum { INPUT_SIZE = 256 * 1024 };

/* Opens the client's links to every serving node, at `when`; 0 is now. */
void link_open_all(struct worker *worker, struct client *client, uint64_t when);
/* Closes and reopens them, as -k 0 asks. Nothing may be in flight. */
void link_recycle_all(struct worker *worker, struct client *client);
void link_free_all(struct client *client);

/* The client's link to a node, which is opened if it was not. */
struct link *link_to(struct worker *worker, struct client *client, uint16_t node);

void link_on_event(struct worker *worker, struct link *link, uint32_t events);
/* Writes what the socket takes. The rest goes when it has room. */
void link_write(struct worker *worker, struct link *link);
/* Gives up on the connection. The run fails too, unless --reconnect was given. */
void link_fail(struct worker *worker, struct link *link, enum count lost_as, const struct failure *cause);

/* Acts on every timeout and retry that is due, and sets `next_sweep`. */
void link_sweep(struct worker *worker);
/* At the end of a window: closes links that still wait for replies, or are not open yet. */
void link_drop_waiting(struct worker *worker);
