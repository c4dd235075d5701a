/* The report's lines on the work that a runtime does for itself. */
#pragma once

#include <json.h>
#include <stdio.h>

#include "analysis/profile/profile.h"

/* A line for each kind of work that takes enough time to matter. */
void runtime_time_print(const struct profile *profile, FILE *to);
void runtime_time_add_json(json_object *report, const struct profile *profile);
