/* The kernel's tracepoints, as tracefs lists them. Where that is not mounted, root reads it through
 * a mount that is attached nowhere. Nothing is written to it. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The number for perf_event_attr's config; 0 on a failure. */
uint64_t tracepoint_find(const char *subsystem, const char *name, GError **error);

/* Of strings: each "SUBSYSTEM:NAME", in order. */
GPtrArray *tracepoints_list(GError **error);
