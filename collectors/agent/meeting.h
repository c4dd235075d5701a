/* Gives each agent that announces itself, or is found, a link. */
#pragma once

#include "collectors/agent/state.h"

/* Starts the search for agents that do not announce themselves. */
void meeting_start(struct agent_collector *collector);
void meeting_take_announcements(struct agent_collector *collector);

bool meeting_is_linked(const struct agent_collector *collector, pid_t pid);

/* Passes on the crash that the link's agent offers, if any. */
void meeting_look_for_crash(struct agent_collector *collector, const struct link *link);

/* Takes a struct link. */
void meeting_free_link(void *data);
