/* The report's section for each kernel event: its total, and who caused it. */
#pragma once

#include <json.h>
#include <stdio.h>

#include "analysis/profile/profile.h"

void kernel_events_print(const struct profile *profile, guint limit, FILE *to);
void kernel_events_add_json(json_object *report, const struct profile *profile, guint limit);

/* Sentences on what is uncertain in the figures of @part, which may measure anything. */
GPtrArray *kernel_event_doubts(const struct profile *part);

/* The names that --metric takes for @profile beyond the table's, as a list for people. */
char *kernel_events_list_metrics(const struct profile *profile);
