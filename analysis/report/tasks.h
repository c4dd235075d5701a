/* Where goroutines and asyncio tasks wait. */
#pragma once

#include <json.h>
#include <stdio.h>

#include "analysis/profile/profile.h"

/* Nothing for a profile without them. */
void tasks_print(const struct profile *profile, guint limit, FILE *to);
/* Says so where --tasks would tell more than the table of waiting threads above. */
void tasks_print_hint(const struct profile *profile, FILE *to);

void tasks_add_json(json_object *report, const struct profile *profile, guint limit);
