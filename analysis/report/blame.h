/* Who waits, for whom, doing what, and how long. */
#pragma once

#include <json.h>
#include <stdio.h>

#include "analysis/profile/profile.h"

/* Nothing where @profile has no blame. */
void blame_print(const struct profile *profile, guint limit, FILE *to);
void blame_add_json(json_object *report, const struct profile *profile, guint limit);
