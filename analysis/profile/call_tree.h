/* The stacks of one or more profiles as one tree of source places, with a node of its own for each
 * inlined call. Strings, functions, places and nodes are numbered from 1; node 0 is the root. */
#pragma once

#include "analysis/profile/profile.h"

struct tree_function {
	/* Numbers of the tree's strings. */
	uint32_t name, bare_name, path, module;
	/* As shown_kind() gives it. */
	uint32_t kind;
	/* It was only ever seen inlined. */
	bool is_inlined;
	/* In a comparison: the name without its mark, if only a number that a rebuild can change
	 * has matched the function. Otherwise 0. */
	uint32_t numbered_name;
};

typedef struct call_tree {
	struct blob_table strings;
	struct key_table function_keys, places, nodes;
	GArray *functions;
	bool has_lines;
	/* The build ids that both sides of a comparison have; otherwise NULL. */
	GHashTable *shared_builds;
	/* In a comparison, the modules that both sides have, and the names that a side has in
	 * several modules. Sets of text; a module is without its version. */
	GHashTable *shared_modules, *ambiguous_names;
	GRegex *numbered_names;
	/* One of the two is another tool's profile. */
	bool has_foreign_side;
} call_tree;

/* Without @has_lines, a place is a whole function. */
struct call_tree *call_tree_new(bool has_lines);
/* A tree in which a function is the same in both profiles, even if its file was rebuilt. */
struct call_tree *call_tree_new_for_comparing(const struct profile *before,
					      const struct profile *after);
void call_tree_free(struct call_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(call_tree, call_tree_free)

/* Returns the node of each of @profile's rows, by the row's number. To be freed. */
uint32_t *call_tree_add(struct call_tree *tree, const struct profile *profile);
/* The same by stack. Adding a profile again changes nothing. */
uint32_t *call_tree_add_stacks(struct call_tree *tree, const struct profile *profile);

/* The empty string is 0. */
uint32_t call_tree_intern(struct call_tree *tree, const char *text);

struct tree_visit {
	/* The root's children have depth 1. */
	uint32_t node, depth;
};

/* All nodes, the root first and each followed by its descendants. To be freed. */
struct tree_visit *call_tree_walk(const struct call_tree *tree);

static inline const char *tree_string(const struct call_tree *tree, uint32_t id)
{
	return id ? blob_table_get(&tree->strings, id)->data : "";
}

static inline struct tree_function *tree_function(const struct call_tree *tree, uint32_t id)
{
	return &g_array_index(tree->functions, struct tree_function, id);
}

static inline struct profile_line tree_place(const struct call_tree *tree, uint32_t id)
{
	struct key key = tree->places.keys[id];
	return (struct profile_line){ (uint32_t)key.wide, key.wide >> 32, key.narrow };
}

static inline uint32_t tree_node_place(const struct call_tree *tree, uint32_t node)
{
	return tree->nodes.keys[node].wide;
}

static inline uint32_t tree_node_function(const struct call_tree *tree, uint32_t node)
{
	return tree_place(tree, tree_node_place(tree, node)).function;
}

static inline uint32_t tree_node_parent(const struct call_tree *tree, uint32_t node)
{
	return tree->nodes.keys[node].narrow;
}
