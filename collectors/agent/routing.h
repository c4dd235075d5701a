/* A recording's side of agent/abi/routing.h. An agent that was not injected is left alone. */
#pragma once

#include "collectors/agent/state.h"

/* Once the recording listens: has the targets' calls routed. Fails where that is needed, and no
 * target has it. */
gboolean routing_begin(struct agent_collector *collector, GError **error);

/* In each drain: has the agent look for slots that were bound since, and notes an early end. */
void routing_watch(struct link *link);

/* Once the listeners are muted: sees to it that the routing is undone, unless another recording
 * wants it. */
void routing_end(struct agent_collector *collector);
