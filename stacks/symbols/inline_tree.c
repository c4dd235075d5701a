/* Reads a unit's entries in one pass, and keeps those that hold code. */
#include "stacks/symbols/inline_tree.h"

#include "base/range_index.h"
#include "stacks/symbols/dwarf_entry.h"

#define NO_SCOPE UINT32_MAX

struct scope {
	/* The entry's distance from the unit's own. */
	uint32_t entry;
	/* The scope that it was inlined into; NO_SCOPE for a function. */
	uint32_t caller;
};

struct inline_tree {
	Dwarf_Die unit;
	uint64_t base;
	GArray *scopes;
	struct range_index ranges;
	/* A range of each function with code of its own, by its declaration; NULL until needed. */
	GHashTable *bodies;
};

static uint32_t add_scope(struct inline_tree *tree, Dwarf_Die *entry, uint32_t caller)
{
	uint32_t known_ranges = tree->ranges.count;
	Dwarf_Addr base, start, end;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
		uint64_t missing = start < tree->base ? tree->base : 0;
		if (!is_discarded(start + missing))
			range_index_add(&tree->ranges, start + missing, end + missing,
					tree->scopes->len);
	}
	if (tree->ranges.count == known_ranges)
		return NO_SCOPE;
	struct scope scope = { (uint32_t)((char *)entry->addr - (char *)tree->unit.addr), caller };
	g_array_append_val(tree->scopes, scope);
	return tree->scopes->len - 1;
}

/* Returns whether code may lie below @entry, and moves @scope to the one that holds it. */
static bool visit(void *tree, Dwarf_Die *entry, uint32_t *scope)
{
	int tag = dwarf_tag(entry);
	/* Even without code, a function may hold a local class or a lambda that has some. */
	if (tag == DW_TAG_subprogram)
		*scope = add_scope(tree, entry, NO_SCOPE);
	else if (tag != DW_TAG_inlined_subroutine)
		return tag_is_scope(tag);
	else if (*scope != NO_SCOPE)
		*scope = add_scope(tree, entry, *scope);
	return true;
}

struct inline_tree *inline_tree_new(Dwarf_Die *unit, uint64_t base)
{
	struct inline_tree *tree = g_new0(struct inline_tree, 1);
	tree->unit = *unit;
	tree->base = base;
	tree->scopes = g_array_new(FALSE, FALSE, sizeof(struct scope));
	entries_walk(unit, visit, tree, NO_SCOPE);
	range_index_sort(&tree->ranges);
	return tree;
}

void inline_tree_free(struct inline_tree *tree)
{
	if (!tree)
		return;
	g_array_unref(tree->scopes);
	range_index_clear(&tree->ranges);
	g_clear_pointer(&tree->bodies, g_hash_table_unref);
	g_free(tree);
}

static Dwarf_Die entry_of(const struct inline_tree *tree, const struct scope *scope)
{
	return (Dwarf_Die){ .addr = (char *)tree->unit.addr + scope->entry, .cu = tree->unit.cu };
}

size_t inline_tree_find(const struct inline_tree *tree, struct file_address address,
			Dwarf_Die *entries, size_t capacity)
{
	const struct range *range = range_index_find(&tree->ranges, address.value);
	size_t count = 0;
	for (uint32_t index = range ? range->value : NO_SCOPE; index != NO_SCOPE;) {
		const struct scope *scope = &g_array_index(tree->scopes, struct scope, index);
		count = MIN(count + 1, capacity);
		entries[count - 1] = entry_of(tree, scope);
		index = scope->caller;
	}
	return count;
}

static void index_bodies(struct inline_tree *tree)
{
	tree->bodies = g_hash_table_new(NULL, NULL);
	for (uint32_t i = 0; i < tree->ranges.count; i++) {
		struct range *range = &tree->ranges.ranges[i];
		const struct scope *scope =
			&g_array_index(tree->scopes, struct scope, range->value);
		if (scope->caller == NO_SCOPE)
			g_hash_table_insert(tree->bodies,
					    entry_declaration(entry_of(tree, scope)).addr, range);
	}
}

bool inline_tree_find_body(struct inline_tree *tree, const Dwarf_Die *declaration,
			   struct file_address *address)
{
	if (!tree->bodies)
		index_bodies(tree);
	const struct range *range = g_hash_table_lookup(tree->bodies, declaration->addr);
	if (range)
		address->value = range->start;
	return range != NULL;
}
