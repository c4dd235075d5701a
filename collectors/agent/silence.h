/* Says why a recording that was asked for events has none. */
#pragma once

#include "collectors/agent/finder.h"
#include "collectors/agent/selection.h"
#include "collectors/capture.h"

enum agents_met { AGENTS_NONE, AGENTS_REFUSED, AGENTS_HEARD, AGENTS_ROUTED };

/* Why a search gave no agent. It reads on from "the agent in pid 812 ". */
const char *silence_reason(enum agent_search result);

/* How to get the @selected events from a process that has no agent. */
const char *silence_without_agent(struct capture *capture, const struct event_set *selected);

/* Adds a note to the recording, unless a refusal has already said it all. */
void silence_explain(struct capture *capture, const struct event_set *selected,
		     enum agents_met met);
