/* Shows a profile as text or as JSON. */
#pragma once

#include <stdio.h>

#include "analysis/profile/focus.h"
#include "analysis/profile/source_files.h"
#include "base/text/figures.h"
#include "base/text/table.h"

#define REPORT_CURE_FOR_NO_SAMPLES "Record for longer, under load, or with a higher -F."

struct report_options {
	/* The most rows in each table, and levels around the focus. */
	guint limit;
	bool by_line;
	bool sort_by_total;
	struct focus focus;
};

void report_print_text(const struct profile *profile, const struct report_options *options,
		       FILE *to);
void report_print_json(const struct profile *profile, const struct report_options *options,
		       FILE *to);

/* How the text begins: the origin, the totals, the notes and the losses. */
void report_print_heading(const struct profile *profile, FILE *to);

/* What ends a recording: the hottest functions and the quality line. A brief profile will do. */
void report_print_summary(const struct profile *profile, uint32_t notes_shown, FILE *to);

/* A weight as people read it, in the unit of its profile's metric. */
static inline struct figure figure_weight(const struct profile *profile, uint64_t weight)
{
	enum metric_unit unit = profile->metric->unit;
	return (unit == UNIT_TIME    ? figure_time
		: unit == UNIT_BYTES ? figure_size
				     : figure_count)(weight);
}

/* The heading of a column of weights. */
static inline const char *weight_heading(const struct profile *profile)
{
	enum metric_unit unit = profile->metric->unit;
	return unit == UNIT_TIME ? "Time" : unit == UNIT_BYTES ? "Bytes" : "Count";
}

static inline void table_add_module(struct table *table, const char *module)
{
	g_autofree char *text = module_for_column(module);
	table_add(table, text);
}
