/* What several parts say of an event that cannot be had. */
#pragma once

#include <glib.h>
#include <string.h>

#define SUDO_CURE "Run with sudo, or use the service (man profd-service)."
#define PROBES_NEED_ROOT "only root may plant a probe.\n" SUDO_CURE
#define NO_UPROBES                                               \
	"this kernel has no uprobes, or sysfs is not mounted.\n" \
	"Boot one that is built with CONFIG_UPROBE_EVENTS=y."

/* The event's name and a colon follow. */
#define CANNOT_RECORD "cannot record "

/* Cause and cure, without the name of the one event that was tried. */
static inline const char *event_cause(const GError *error)
{
	return g_str_has_prefix(error->message, CANNOT_RECORD) ? strstr(error->message, ": ") + 2
							       : error->message;
}
