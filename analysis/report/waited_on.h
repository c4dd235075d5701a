/* The report's part on what threads wait on. */
#pragma once

#include <json.h>
#include <stdio.h>

#include "analysis/profile/profile.h"

void waited_on_print(const struct profile *profile, guint limit, FILE *to);
void waited_on_add_json(json_object *report, const struct profile *profile, guint limit);
