/* In the table, functions that follow each other with all their weight share a row. */
#include "analysis/report/branches.h"

#include "analysis/profile/name_match.h"
#include "analysis/report/report.h"
#include "base/text/figures.h"
#include "base/text/printable.h"
#include "base/text/table.h"
#include "base/text/wrap.h"

#define ROW_LENGTH 72
/* The most that the figures take. */
#define FIGURES_WIDTH 22
#define DEEPEST_INDENT 20

static const char *title_of(struct focus focus)
{
	return focus.is_on_callers ? "callers" : "callees";
}

/* Whether the branch at @index has a sibling after it. In a recursion, even one with all of its
 * parent's weight may. */
static bool has_next_sibling(const GArray *branches, guint index)
{
	const struct branch *each = &g_array_index(branches, struct branch, 0);
	guint next = index + 1;
	while (next < branches->len && each[next].depth > each[index].depth)
		next++;
	return next < branches->len && each[next].depth == each[index].depth;
}

/* Whether the branch at @index has all the weight of its parent, which stands before it. */
static bool continues_chain(const GArray *branches, guint index)
{
	const struct branch *branch = &g_array_index(branches, struct branch, index);
	return branch->depth > branch[-1].depth &&
	       branch->amount.weight == branch[-1].amount.weight &&
	       !has_next_sibling(branches, index);
}

/* Joins the branches from @first on that fit one row, and returns the index after them. */
static guint join_chain(const struct call_tree *tree, const GArray *branches, guint first,
			const char *arrow, size_t room, GString *row)
{
	const struct branch *each = &g_array_index(branches, struct branch, 0);
	guint i = first;
	do {
		g_autofree char *name = printable_new(tree_string(tree, each[i].function->name));
		if (i > first && printable_width(row->str) + printable_width(name) > room)
			break;
		g_string_append_printf(row, "%s%s", each[i].depth ? arrow : "", name);
		i++;
	} while (i < branches->len && continues_chain(branches, i));
	return i;
}

static bool shows_recursion(const GArray *branches)
{
	const struct tree_function *root = NULL;
	for (guint i = 0; i < branches->len; i++) {
		const struct branch *branch = &g_array_index(branches, struct branch, i);
		if (!branch->depth)
			root = branch->function;
		else if (branch->function == root)
			return true;
	}
	return false;
}

static void print_omissions(struct focus focus, struct focus_omissions omissions, FILE *to)
{
	if (omissions.light_roots)
		fprintf(to, "  Matches that are left out, each with under 1%% of them all: %s\n",
			figure_count(omissions.light_roots).text);
	if (omissions.light_neighbours)
		fprintf(to, "  Direct %s that are left out, each with under 1%%: %s\n",
			title_of(focus), figure_count(omissions.light_neighbours).text);
	if (omissions.has_deeper_levels)
		fputs("  The tree goes deeper. Raise --limit, or give --limit all.\n", to);
}

void branches_print(const struct profile *profile, const struct report_options *options, FILE *to)
{
	g_autoptr(call_tree) tree = call_tree_new(false);
	struct focus_omissions omissions;
	g_autoptr(GArray) branches =
		focus_branches(tree, profile, options->focus, options->limit, &omissions);
	if (!branches->len && !omissions.light_roots) {
		g_autofree char *explanation = explain_no_match(profile, options->focus.glob);
		explanation[0] = g_ascii_toupper(explanation[0]);
		wrap_print(to, "\n", 0, "%s", explanation);
		return;
	}
	g_autoptr(table) table = table_new(">Share|>Total|Function");
	const char *arrow = options->focus.is_on_callers ? " < " : " > ";
	/* A row of several names is never shortened. */
	size_t taken = FIGURES_WIDTH + strlen(arrow);
	size_t room = MIN(MAX(terminal_width(to), taken) - taken, ROW_LENGTH);
	/* The indent of the row in which each depth last stood. */
	g_autofree int *indents = g_new0(int, branches->len + 1);
	bool went_on = false;
	for (guint first = 0, end; first < branches->len; first = end) {
		const struct branch *branch = &g_array_index(branches, struct branch, first);
		/* A chain that is too long for a row goes on without figures, and no further in. */
		bool goes_on = first && continues_chain(branches, first);
		int indent = branch->depth ? indents[branch->depth - 1] + !(goes_on && went_on) : 0;
		indent = MIN(indent, DEEPEST_INDENT);
		went_on = goes_on;
		g_autoptr(GString) row = g_string_new(NULL);
		g_string_printf(row, "%*s", indent, "");
		end = join_chain(tree, branches, first, arrow, room, row);
		for (guint i = first; i < end; i++)
			indents[branch->depth + i - first] = indent;
		table_add(
			table,
			goes_on ? ""
				: figure_share(branch->amount.weight, profile->total.weight).text);
		table_add(table, goes_on ? "" : figure_weight(profile, branch->amount.weight).text);
		table_add(table, row->str);
	}
	g_autofree char *glob = printable_new(options->focus.glob);
	wrap_print(to, "\n", 0, "The %s of %s", title_of(options->focus), glob);
	if (branches->len)
		table_print(table, to);
	if (shows_recursion(branches))
		hint_print(to, "Recursive: a sample counts once in each branch that its stack "
			       "holds, so branches overlap.");
	print_omissions(options->focus, omissions, to);
}

void branches_add_json(json_object *report, const struct profile *profile,
		       const struct report_options *options)
{
	g_autoptr(call_tree) tree = call_tree_new(false);
	struct focus_omissions omissions;
	g_autoptr(GArray) branches =
		focus_branches(tree, profile, options->focus, options->limit, &omissions);
	json_object *rows = set_child(report, title_of(options->focus), json_object_new_array());
	for (guint i = 0; i < branches->len; i++) {
		const struct branch *branch = &g_array_index(branches, struct branch, i);
		json_object *row = add_row(rows);
		set_number(row, "depth", branch->depth);
		set_text(row, "name", tree_string(tree, branch->function->name));
		set_text(row, "module", tree_string(tree, branch->function->module));
		set_number(row, "samples", branch->amount.samples);
		set_number(row, "weight", branch->amount.weight);
		set_share(row, "share", branch->amount.weight, profile->total.weight);
	}
}
