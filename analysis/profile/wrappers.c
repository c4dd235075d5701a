/* Weighs each call from a function's innermost place in a stack, so that recursion makes no ring.
 */
#include "analysis/profile/wrappers.h"

#include <string.h>

#include "analysis/profile/libraries.h"

#define NEARLY_ALL 0.95
/* How far down a chain another function of the same owner is sought. */
#define LONGEST_SEARCH 256

/* A function or a line, by its place in the ranking, from 1. */
struct subject {
	/* The callee to which it is a wrapper, or 0. */
	uint32_t wrapped;
	/* One of its lines, and that line's frame. */
	const struct profile_line *line;
	const struct profile_frame *frame;
	/* During the walk: its innermost node on the path. */
	uint32_t node;
};

struct node {
	uint64_t weight;
	uint32_t first_child, next_sibling;
	/* During the walk: the child that is on the path, and the subject's node above this one. */
	uint32_t open_child, outer;
};

static struct key key_of(struct profile_line line, bool by_line)
{
	return by_line ? (struct key){ (uint64_t)line.file << 32 | line.function, line.line }
		       : (struct key){ line.function, 0 };
}

/* Fills @tree, whose values are subjects, with a node for each inlined call too. */
static struct node *build_tree(const struct profile *profile, const GArray *ranking, bool by_line,
			       struct subject *subjects, struct key_table *tree)
{
	struct key_table numbers;
	key_table_init(&numbers);
	for (guint i = 0; i < ranking->len; i++)
		key_table_intern(&numbers,
				 key_of(g_array_index(ranking, struct rank, i).place, by_line),
				 NULL);
	g_autofree uint32_t *node_of = g_new0(uint32_t, profile->stacks.count + 1);
	for (uint32_t id = 1; id <= profile->stacks.count; id++) {
		const struct profile_frame *frame =
			profile_frame(profile, profile_stack_frame(profile, id));
		node_of[id] = node_of[profile_stack_parent(profile, id)];
		for (uint32_t i = frame->line_count; i-- > 0;) {
			uint32_t subject =
				key_table_intern(&numbers, key_of(frame->lines[i], by_line), NULL);
			if (subject > ranking->len)
				continue;
			subjects[subject] =
				(struct subject){ .line = &frame->lines[i], .frame = frame };
			node_of[id] = key_table_intern_child(tree, node_of[id], subject);
		}
	}
	key_table_clear(&numbers);

	struct node *nodes = g_new0(struct node, tree->count + 1);
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		nodes[node_of[row.stack]].weight += row.amount.weight;
	}
	for (uint32_t id = tree->count; id > 0; id--) {
		struct node *parent = &nodes[tree->keys[id].narrow];
		parent->weight += nodes[id].weight;
		nodes[id].next_sibling = parent->first_child;
		parent->first_child = id;
	}
	return nodes;
}

/* A key is a callee and its caller; its weight has the same number. */
struct calls {
	struct key_table keys;
	GArray *weights;
};

/* That of the call from @node to the child that is on the path. */
static uint64_t *call_weight(struct calls *calls, const struct key_table *tree,
			     const struct node *nodes, uint32_t node)
{
	struct key key = { tree->keys[nodes[node].open_child].wide, tree->keys[node].wide };
	uint32_t id = key_table_intern(&calls->keys, key, NULL);
	return ARRAY_ENTRY(calls->weights, uint64_t, id);
}

static void weigh_calls(const struct key_table *tree, struct node *nodes, struct subject *subjects,
			struct calls *calls)
{
	bool is_entering = true;
	for (uint32_t id = nodes[0].first_child; id;) {
		struct subject *subject = &subjects[tree->keys[id].wide];
		uint32_t parent = tree->keys[id].narrow;
		if (!is_entering) {
			subject->node = nodes[id].outer;
			is_entering = nodes[id].next_sibling;
			id = nodes[id].next_sibling ?: parent;
			continue;
		}
		nodes[parent].open_child = id;
		if (parent)
			*call_weight(calls, tree, nodes, parent) += nodes[id].weight;
		if (subject->node)
			*call_weight(calls, tree, nodes, subject->node) -= nodes[id].weight;
		nodes[id].outer = subject->node;
		subject->node = id;
		is_entering = nodes[id].first_child;
		id = nodes[id].first_child ?: id;
	}
}

static struct subject *find_wrappers(const struct profile *profile, const GArray *ranking,
				     bool by_line)
{
	struct subject *subjects = g_new0(struct subject, ranking->len + 1);
	struct key_table tree;
	key_table_init(&tree);
	g_autofree struct node *nodes = build_tree(profile, ranking, by_line, subjects, &tree);
	g_autoptr(GArray) weights = g_array_new(FALSE, TRUE, sizeof(uint64_t));
	struct calls calls = { .weights = weights };
	key_table_init(&calls.keys);
	weigh_calls(&tree, nodes, subjects, &calls);
	const struct rank *ranks = (const void *)ranking->data;
	for (uint32_t id = 1; id <= calls.keys.count; id++) {
		uint32_t callee = calls.keys.keys[id].wide, caller = calls.keys.keys[id].narrow;
		uint64_t weight = g_array_index(weights, uint64_t, id);
		uint64_t most = MAX(ranks[caller - 1].total.weight, ranks[callee - 1].total.weight);
		if (weight && (double)weight >= NEARLY_ALL * (double)most)
			subjects[caller].wrapped = callee;
	}
	key_table_clear(&calls.keys);
	key_table_clear(&tree);
	return subjects;
}

/* The module and the outermost namespace, to be freed; NULL for what comes with the language, or
 * has no name. */
static char *owner_of(const struct profile *profile, const struct subject *subject)
{
	const struct profile_frame *frame = subject->frame;
	if (!frame || frame->kind == PROFD__V1__FRAME_KIND__FRAME_KIND_KERNEL ||
	    frame->source < NAME_FROM_SYMBOL_TABLE)
		return NULL;
	const struct profile_function *function =
		profile_function(profile, subject->line->function);
	struct code_names names = {
		profile_string(profile, function->bare_name),
		profile_string(profile, function->signature),
		profile_string(profile, function->module),
		profile_string(profile, subject->line->file),
		subject->line != &frame->lines[frame->line_count - 1],
		frame->kind == PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED,
		frame->traits & TRAIT_STUB,
	};
	if (code_layer_of(names) != LAYER_USER)
		return NULL;
	const char *name = names.function + strspn(names.function, "<&");
	size_t length = strcspn(name, ":.<( ");
	bool has_scope = !names.is_interpreted && (name[length] == ':' || name[length] == '.');
	return g_strdup_printf("%.255s %.*s", names.module, has_scope ? (int)MIN(length, 255) : 0,
			       name);
}

guint ranking_drop_wrappers(GArray *ranking, const struct profile *profile, bool by_line)
{
	g_autofree struct subject *subjects = find_wrappers(profile, ranking, by_line);
	guint count = ranking->len, kept = 0;
	g_autoptr(GPtrArray) owners = g_ptr_array_new_with_free_func(g_free);
	for (uint32_t id = 0; id <= count; id++)
		g_ptr_array_add(owners, owner_of(profile, &subjects[id]));
	struct rank *ranks = (struct rank *)ranking->data;
	for (uint32_t id = 1; id <= count; id++) {
		const char *owner = owners->pdata[id];
		uint32_t next = subjects[id].wrapped;
		for (int steps = 0; owner && next && steps < LONGEST_SEARCH &&
				    g_strcmp0(owner, owners->pdata[next]) != 0;
		     steps++)
			next = subjects[next].wrapped;
		if (!next)
			ranks[kept++] = ranks[id - 1];
	}
	g_array_set_size(ranking, kept);
	return count - kept;
}
