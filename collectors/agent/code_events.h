/* Turns what an agent says of methods and code into changes of its process's map. */
#pragma once

#include "collectors/agent/run.h"
#include "collectors/capture.h"

/* Takes any event that has a run to itself, and passes over those that do not concern code. */
void code_events_take(struct capture *capture, struct process *process, const struct event *event);
