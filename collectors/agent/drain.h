/* Drains the agents, and offers their runs to the timeline in order of time. */
#pragma once

#include "collectors/agent/state.h"

/* The members of the collector's timeline source. */
bool drain_peek(struct timeline_source *source, uint64_t *time);
void drain_deliver(struct timeline_source *source);

/* Has the capture drained this often; never, for 0. */
void drain_set_timer(struct agent_collector *collector, guint interval_ms);
