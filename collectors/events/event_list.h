/* What -e takes on this machine and for this user, for `profd events` and `profd doctor`. */
#pragma once

#include "collectors/events/kernel_event.h"
#include "collectors/events/messages.h"

struct listed_event {
	char *name;
	/* Static: "software", "hardware", "syscall", "tracepoint", "usdt" or "agent". */
	const char *kind;
	/* Another name, what it holds, or where it lies. May be empty. */
	char *about;
};

/* Of struct listed_event. */
GArray *event_list_new(void);
void event_list_add(GArray *list, const char *name, const char *kind, const char *about);

/* Each appends the events that can be opened. It fails where there is none. */
gboolean event_list_software(GArray *list, GError **error);
gboolean event_list_hardware(GArray *list, GError **error);
gboolean event_list_system_calls(GArray *list, GError **error);
gboolean event_list_tracepoints(GArray *list, GError **error);

/* The USDT probes in @file, or with NULL in all of @target's files. */
gboolean event_list_probes(GArray *list, const struct probe_target *target, const char *file,
			   GError **error);

/* Whether this process may plant probes. Plants none. */
gboolean event_check_probes(GError **error);
