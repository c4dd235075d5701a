/* The kernel's events of a recording in a worker. Failures are REFUSALs. */
#pragma once

#include "collectors/events/kernel_event.h"
#include "proto/control.pb-c.h"

/* While the worker is root: it reads only what the kernel says of itself. The probes get their
 * sites, but no files. The rest of the list goes to @others, as kernel_events_parse() has it. */
struct kernel_events *job_events_resolve(const Profd__V1__Start *start, char **others,
					 GError **error);

/* Once it is the user: opens the probes' files, and has the broker plant them in @start's pids. */
gboolean job_events_plant(const struct kernel_events *events, const Profd__V1__Start *start,
			  GError **error);
