/* The report's tables of processes and threads in wall mode, where a share of the whole says only
 * how long each lived. */
#pragma once

#include <json.h>
#include <stdio.h>

#include "analysis/profile/splits.h"

void splits_print(const struct profile *profile, guint limit, FILE *to);
/* Adds a weight and a share for each part. */
void split_describe(json_object *row, const struct split *split);
