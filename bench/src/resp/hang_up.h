/* Tells why a plain connection was closed before any reply: a TLS port does that, and so does a proxy that is sent
 * a command that it does not know. */
#pragma once

#include "resp/topology.h"

/* If the failure suspects TLS, and the server answers a plain PING, corrects its remedy. It blocks, for a second or
 * two at most, so it is for when the run is over. */
void hang_up_explain(const struct topology *topology, struct failure *failure);
