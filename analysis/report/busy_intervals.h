/* The table of the intervals in which most ran. */
#pragma once

#include <json.h>
#include <stdio.h>

#include "analysis/profile/profile.h"

void busy_intervals_print(const struct profile *profile, guint limit, FILE *to);
void busy_intervals_add_json(json_object *report, const struct profile *profile, guint limit);
