/* Builds a second tree whose roots are the chosen functions, and lists it. */
#include "analysis/profile/focus.h"

#include "analysis/profile/name_match.h"
#include "analysis/profile/order.h"

#define SMALLEST_BRANCH 0.01

struct twig {
	struct branch branch;
	/* Of the twigs that are heavy enough, the heaviest first. */
	uint32_t first_child, next_sibling;
	/* The nodes before this position in the walk have been counted. */
	uint32_t counted_until;
};

struct focused_tree {
	const struct call_tree *tree;
	const struct tree_visit *visits;
	/* By node: the position in the walk that follows its last descendant. */
	const uint32_t *ends;
	/* A key is a function and its parent's number; its struct twig has the same number. */
	struct key_table keys;
	GArray *twigs;
};

static struct twig *twig_at(const struct focused_tree *focused, uint32_t id)
{
	return &g_array_index(focused->twigs, struct twig, id);
}

static uint32_t find_twig(struct focused_tree *focused, uint32_t parent, uint32_t node)
{
	uint32_t function = tree_node_function(focused->tree, node);
	uint32_t id = key_table_intern_child(&focused->keys, parent, function);
	struct branch *branch = &ARRAY_ENTRY(focused->twigs, struct twig, id)->branch;
	branch->function = tree_function(focused->tree, function);
	branch->depth = parent ? twig_at(focused, parent)->branch.depth + 1 : 0;
	return id;
}

/* Adds the @amount below the node at @position, unless a node above it has brought that already. */
static void count_once(struct focused_tree *focused, uint32_t id, uint32_t position,
		       struct amount amount)
{
	struct twig *twig = twig_at(focused, id);
	if (position < twig->counted_until)
		return;
	twig->counted_until = focused->ends[focused->visits[position].node];
	amount_add(&twig->branch.amount, amount);
	if (!twig->branch.depth)
		amount_add(&twig_at(focused, 0)->branch.amount, amount);
}

static uint32_t *find_ends(const struct call_tree *tree, const struct tree_visit *visits)
{
	uint32_t *ends = g_new0(uint32_t, tree->nodes.count + 1);
	for (uint32_t position = tree->nodes.count; position > 0; position--) {
		uint32_t node = visits[position].node, parent = tree_node_parent(tree, node);
		ends[node] = ends[node] ?: position + 1;
		ends[parent] = ends[parent] ?: ends[node];
	}
	return ends;
}

/* By function. A bare name chooses all its namesakes. */
static bool *find_chosen(const struct call_tree *tree, const char *glob)
{
	g_autofree enum name_match *matches = g_new0(enum name_match, tree->functions->len + 1);
	enum name_match best = MATCH_OWN_NAME;
	for (guint id = 1; id < tree->functions->len; id++) {
		const struct tree_function *function = tree_function(tree, id);
		matches[id] = name_match(glob, tree_string(tree, function->name),
					 tree_string(tree, function->bare_name));
		best = MAX(best, matches[id]);
	}
	bool *chosen = g_new0(bool, tree->functions->len + 1);
	for (guint id = 1; id < tree->functions->len; id++)
		chosen[id] = matches[id] == best;
	return chosen;
}

/* By node: the nearest node above it that is the same function, or 0. */
static uint32_t *find_outer_calls(const struct focused_tree *focused)
{
	const struct call_tree *tree = focused->tree;
	uint32_t *outer = g_new0(uint32_t, tree->nodes.count + 1);
	g_autofree uint32_t *latest = g_new0(uint32_t, tree->functions->len + 1);
	for (uint32_t position = 1; position <= tree->nodes.count; position++) {
		uint32_t node = focused->visits[position].node;
		uint32_t function = tree_node_function(tree, node), above = latest[function];
		while (above && focused->ends[above] <= position)
			above = outer[above];
		outer[node] = above;
		latest[function] = node;
	}
	return outer;
}

static void add_callers(struct focused_tree *focused, struct amount *amounts, const bool *chosen,
			guint levels)
{
	const struct call_tree *tree = focused->tree;
	g_autofree uint32_t *outer = find_outer_calls(focused);
	/* A sample rises to the innermost chosen function, and on to each outer call of that. */
	for (uint32_t node = tree->nodes.count; node > 0; node--) {
		bool is_chosen = chosen[tree_node_function(tree, node)];
		amount_add(&amounts[is_chosen ? outer[node] : tree_node_parent(tree, node)],
			   amounts[node]);
	}
	for (uint32_t position = 1; position <= tree->nodes.count; position++) {
		uint32_t node = focused->visits[position].node;
		if (!chosen[tree_node_function(tree, node)] ||
		    (!amounts[node].weight && !amounts[node].samples))
			continue;
		/* One level more than is listed, which tells whether there is one. */
		uint32_t twig = 0, caller = node;
		for (uint64_t level = 0; caller && level <= levels + 1ull; level++) {
			twig = find_twig(focused, twig, caller);
			count_once(focused, twig, position, amounts[node]);
			caller = caller == outer[node] ? 0 : tree_node_parent(tree, caller);
		}
	}
}

static void add_callees(struct focused_tree *focused, struct amount *amounts, const bool *chosen)
{
	const struct call_tree *tree = focused->tree;
	for (uint32_t node = tree->nodes.count; node > 0; node--)
		amount_add(&amounts[tree_node_parent(tree, node)], amounts[node]);
	/* By node: the twig under which its callees go. */
	g_autofree uint32_t *twigs = g_new0(uint32_t, tree->nodes.count + 1);
	uint32_t root = 0, root_function = 0;
	for (uint32_t position = 1; position <= tree->nodes.count; position++) {
		uint32_t node = focused->visits[position].node;
		uint32_t parent = twigs[tree_node_parent(tree, node)];
		uint32_t function = tree_node_function(tree, node);
		if (!parent && !chosen[function])
			continue;
		uint32_t twig = find_twig(focused, parent, node);
		count_once(focused, twig, position, amounts[node]);
		if (!parent) {
			root = twig;
			root_function = function;
		}
		twigs[node] = function == root_function ? root : twig;
	}
}

static int compare_lightest_first(const void *left, const void *right, void *focused)
{
	uint64_t a = twig_at(focused, *(const uint32_t *)left)->branch.amount.weight;
	uint64_t b = twig_at(focused, *(const uint32_t *)right)->branch.amount.weight;
	return COMPARE(a, b);
}

static struct focus_omissions link_heavy_twigs(struct focused_tree *focused, guint levels)
{
	struct focus_omissions omissions = { 0 };
	double least = SMALLEST_BRANCH * (double)twig_at(focused, 0)->branch.amount.weight;
	g_autoptr(GArray) heavy = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	for (uint32_t id = focused->keys.count; id > 0; id--) {
		const struct branch *branch = &twig_at(focused, id)->branch;
		const struct branch *parent =
			&twig_at(focused, focused->keys.keys[id].narrow)->branch;
		if (!branch->amount.weight || (double)parent->amount.weight < least)
			continue;
		if ((double)branch->amount.weight < least) {
			omissions.light_roots += branch->depth == 0;
			omissions.light_neighbours += branch->depth == 1;
		} else if (branch->depth > levels) {
			omissions.has_deeper_levels = true;
		} else {
			g_array_append_val(heavy, id);
		}
	}
	g_array_sort_with_data(heavy, compare_lightest_first, focused);
	for (guint i = 0; i < heavy->len; i++) {
		uint32_t id = g_array_index(heavy, uint32_t, i);
		struct twig *parent = twig_at(focused, focused->keys.keys[id].narrow);
		twig_at(focused, id)->next_sibling = parent->first_child;
		parent->first_child = id;
	}
	return omissions;
}

static GArray *list_branches(const struct focused_tree *focused)
{
	GArray *branches = g_array_new(FALSE, FALSE, sizeof(struct branch));
	for (uint32_t id = twig_at(focused, 0)->first_child; id;) {
		g_array_append_val(branches, twig_at(focused, id)->branch);
		uint32_t next = twig_at(focused, id)->first_child;
		for (; !next && id; id = focused->keys.keys[id].narrow)
			next = twig_at(focused, id)->next_sibling;
		id = next;
	}
	return branches;
}

GArray *focus_branches(struct call_tree *tree, const struct profile *profile, struct focus focus,
		       guint levels, struct focus_omissions *omissions)
{
	g_autofree uint32_t *nodes = call_tree_add(tree, profile);
	g_autofree struct amount *amounts = g_new0(struct amount, tree->nodes.count + 1);
	for (uint32_t id = 1; id <= profile->rows.count; id++)
		amount_add(&amounts[nodes[id]], profile_row(profile, id).amount);
	g_autofree bool *chosen = find_chosen(tree, focus.glob);

	g_autoptr(GArray) twigs = g_array_new(FALSE, TRUE, sizeof(struct twig));
	g_autofree struct tree_visit *visits = call_tree_walk(tree);
	g_autofree uint32_t *ends = find_ends(tree, visits);
	struct focused_tree focused = {
		.tree = tree, .visits = visits, .ends = ends, .twigs = g_array_set_size(twigs, 1)
	};
	key_table_init(&focused.keys);
	if (focus.is_on_callers)
		add_callers(&focused, amounts, chosen, levels);
	else
		add_callees(&focused, amounts, chosen);
	*omissions = link_heavy_twigs(&focused, levels);
	GArray *branches = list_branches(&focused);
	key_table_clear(&focused.keys);
	return branches;
}
