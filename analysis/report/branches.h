/* The callers or callees of chosen functions, as an indented table or as JSON rows. */
#pragma once

#include "analysis/report/json_fields.h"
#include "analysis/report/report.h"

void branches_print(const struct profile *profile, const struct report_options *options, FILE *to);
void branches_add_json(json_object *report, const struct profile *profile,
		       const struct report_options *options);
