/* The report's tables of the slowest spans and the longest single waits. */
#pragma once

#include <json.h>
#include <stdio.h>

#include "analysis/profile/profile.h"

void outliers_print_spans(const struct profile *profile, guint limit, FILE *to);
void outliers_print_waits(const struct profile *profile, guint limit, FILE *to);
void outliers_add_json(json_object *report, const struct profile *profile, guint limit);
