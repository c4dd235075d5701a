/* The part of a call tree around chosen functions: who calls them, or what they call. */
#pragma once

#include "analysis/profile/call_tree.h"

struct focus {
	/* Of functions' names; or NULL for no focus. */
	const char *glob;
	bool is_on_callers;
};

struct branch {
	const struct tree_function *function;
	/* 0 for a chosen function. */
	uint32_t depth;
	struct amount amount;
};

/* What focus_branches() leaves out. */
struct focus_omissions {
	/* The chosen functions that are too light, and the direct callers or callees of the rest.
	 */
	guint light_roots, light_neighbours;
	bool has_deeper_levels;
};

/* Of struct branch, each followed by its own branches, the heaviest first. Callers are those of the
 * innermost chosen function in each stack, and callees those of the outermost.
 *
 * Every call of that function starts a chain, which ends where it meets the function again. A
 * branch counts each sample that holds its chain once, so in a recursion branches overlap.
 *
 * A branch with less than a hundredth of all chosen functions' weight is left out, as is one below
 * @levels. */
GArray *focus_branches(struct call_tree *tree, const struct profile *profile, struct focus focus,
		       guint levels, struct focus_omissions *omissions);
