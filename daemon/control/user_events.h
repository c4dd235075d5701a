/* Which of the kernel's events the service gives an ordinary user. */
#pragma once

#include "collectors/events/kernel_event.h"

/* @name is SUBSYSTEM:TRACEPOINT. */
bool user_events_have_tracepoint(const char *name);

/* A failure is a REFUSAL. @error may be NULL. */
gboolean user_events_check(const struct kernel_event *event, GError **error);
