/* Which of the kernel's events the service gives an ordinary user. */
#pragma once

#include "collectors/events/kernel_event.h"

/* Globs for SUBSYSTEM:TRACEPOINT. Ends with NULL. */
extern const char *const user_tracepoints[];

/* A failure is a REFUSAL. @error may be NULL. */
gboolean user_events_check(const struct kernel_event *event, GError **error);
