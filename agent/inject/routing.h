/* Keeps the program's calls routed for as long as a recording wants that. */
#pragma once

#include <profd/agent.h>

#include "agent/abi/routing.h"

/* Call it once all else has started. With a @refusal, nothing is ever routed. */
void routing_start(enum abi_routing refusal);

/* See ROUTING_FUNCTION. */
PROFD_API void profd_route(void);
