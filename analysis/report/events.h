/* The report's sections on events: counts, spans, counters, allocations, locks, exceptions, and
 * those of managed runtimes. */
#pragma once

#include <json.h>
#include <stdio.h>

#include "analysis/profile/profile.h"

/* Those that have something to show, with at most @limit rows each. */
void events_print(const struct profile *profile, guint limit, FILE *to);
void events_add_json(json_object *report, const struct profile *profile, guint limit);

/* Their last part: collections, allocations by class, compiles, calls, heaps and coverage. */
void runtime_print(const struct profile *profile, guint limit, FILE *to);
void runtime_add_json(json_object *report, const struct profile *profile, guint limit);

/* Sets the total, the extremes and the percentiles. */
void events_describe_durations(json_object *row, const struct statistic *durations);

/* "1,234 events, 0 lost", as a line. Nothing for a recording that had none to give. */
void events_print_line(const struct profile *profile, const char *lead, FILE *to);
