/* Software and hardware counters, by perf's names and by those in sysfs. */
#pragma once

#include "collectors/events/kernel_event.h"

/* Sets the kind, type and configs of @event. @name is in lower case, and has no modifier. */
bool counter_find(const char *name, struct kernel_event *event);

/* Of strings: one name for each counter that may exist here; with @has_aliases, all of them. */
GPtrArray *counter_names(bool has_aliases);

/* Its other name, or NULL. */
const char *counter_alias(const char *name);

/* It only ever counts while the kernel runs. */
bool counter_needs_kernel(const struct kernel_event *event);
