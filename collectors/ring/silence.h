/* Says why a recording that was asked for events has none. */
#pragma once

#include "collectors/capture.h"
#include "collectors/ring/finder.h"
#include "collectors/ring/selection.h"

#define CURE_FOR_NO_AGENT                                                                      \
	"For alloc, locks, thread, image and exception, start it with `profd record -e ...`, " \
	"or with LD_PRELOAD=libprofd-preload.so for a later attach. For its own events, link " \
	"it with `pkg-config --libs profd-agent`. Start Mono with --profile=profd."

enum agents_met { AGENTS_NONE, AGENTS_REFUSED, AGENTS_HEARD };

/* Why a search gave no agent. It reads on from "the agent in pid 812 ". */
const char *silence_reason(enum agent_search result);

/* Adds a note to the recording, unless a refusal has already said it all. */
void silence_explain(struct capture *capture, const struct event_set *selected,
		     enum agents_met met);
