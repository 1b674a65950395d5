/* One non-blocking connection, plain or TLS. */
#pragma once

#include "net/socket.h"

enum io transport_read(struct transport *transport, char *bytes, size_t room, size_t *got);
enum io transport_write(struct transport *transport, const char *bytes, size_t length, size_t *sent);
bool transport_may_hold_more(const struct transport *transport);
void transport_close(struct transport *transport);
/* Closes it, and forgets the session. */
void transport_free(struct transport *transport);

#define TRANSPORT_SUSPECTS_TLS "if the port speaks TLS, add --tls"

/* The cause of the last IO_ERROR, with a remedy. `has_replied` says whether the peer ever sent a reply. */
void transport_explain(const struct transport *transport, bool has_replied, struct failure *failure);
