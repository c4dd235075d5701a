/* Shows a comparison as text or as JSON, with at most @limit rows in a table. Each sorts it. */
#pragma once

#include <stdio.h>

#include "analysis/profile/comparison.h"
#include "base/text/figures.h"

/* The verdict of --fail-above. */
struct gate {
	/* A share. */
	double limit;
	bool has_failed;
	/* What failed it: a function of the comparison, or NULL for the whole. */
	const struct tree_function *function;
	bool is_with_callees;
	struct change change;
};

void changes_print_text(struct comparison *comparison, guint limit, FILE *to);
/* @gate may be NULL. */
void changes_print_json(struct comparison *comparison, const struct gate *gate, guint limit,
			FILE *to);

/* "+10.25%", or "new". */
struct figure figure_change(struct change change);

/* "amount", "rate" or "share". */
const char *basis_name(enum basis basis);
