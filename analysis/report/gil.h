/* The report's part on the GIL. */
#pragma once

#include <json.h>
#include <stdio.h>

#include "analysis/profile/profile.h"

void gil_print(const struct profile *profile, guint limit, FILE *to);
void gil_add_json(json_object *report, const struct profile *profile, guint limit);
