/* The report's parts on the GIL and on an interpreter's garbage collector. */
#pragma once

#include <json.h>
#include <stdio.h>

#include "analysis/profile/profile.h"

/* A line for the heading, where the collector takes enough time to matter. */
void interpreter_print_collection(const struct profile *profile, FILE *to);
void interpreter_print_gil(const struct profile *profile, guint limit, FILE *to);
void interpreter_add_json(json_object *report, const struct profile *profile, guint limit);
