/* The report's sections on managed runtimes: collections, allocations by class, compiles, calls,
 * heaps and coverage. */
#pragma once

#include <json.h>
#include <stdio.h>

#include "analysis/profile/profile.h"

/* Those that have something to show, with at most @limit rows each. */
void runtime_print(const struct profile *profile, guint limit, FILE *to);
void runtime_add_json(json_object *report, const struct profile *profile, guint limit);
