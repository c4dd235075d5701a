/* Lists each unit's functions and scopes in the order of their addresses, each with its parent. */
#include "stacks/symbols/scope_index.h"

#define NO_PARENT UINT32_MAX

struct node {
	/* The entry's distance from the unit's own. */
	uint32_t entry;
	uint32_t parent;
};

struct unit_scopes {
	Dwarf_Die unit;
	GArray *nodes;
	/* Arrays of Dwarf_Die, by name. */
	GHashTable *local_functions;
	bool has_parameters;
};

struct scope_index {
	/* Of struct unit_scopes, by Dwarf_CU. */
	GHashTable *units;
};

static void free_unit(void *data)
{
	struct unit_scopes *scopes = data;
	g_array_unref(scopes->nodes);
	g_hash_table_unref(scopes->local_functions);
	g_free(scopes);
}

struct scope_index *scope_index_new(void)
{
	struct scope_index *index = g_new(struct scope_index, 1);
	index->units = g_hash_table_new_full(NULL, NULL, NULL, free_unit);
	return index;
}

void scope_index_free(struct scope_index *index)
{
	g_hash_table_unref(index->units);
	g_free(index);
}

static uint32_t distance_of(const struct unit_scopes *scopes, const Dwarf_Die *entry)
{
	return (uint32_t)((char *)entry->addr - (char *)scopes->unit.addr);
}

static void note_if_local(struct unit_scopes *scopes, Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	if (dwarf_hasattr(function, DW_AT_linkage_name) ||
	    dwarf_hasattr(function, DW_AT_external) ||
	    dwarf_hasattr(function, DW_AT_specification) ||
	    dwarf_hasattr(function, DW_AT_abstract_origin))
		return;
	const char *name = dwarf_formstring(dwarf_attr(function, DW_AT_name, &attribute));
	if (!name)
		return;
	GArray *namesakes = g_hash_table_lookup(scopes->local_functions, name);
	if (!namesakes) {
		namesakes = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
		g_hash_table_insert(scopes->local_functions, (void *)name, namesakes);
	}
	g_array_append_vals(namesakes, function, 1);
}

static bool visit(void *data, Dwarf_Die *entry, uint32_t *parent)
{
	struct unit_scopes *scopes = data;
	int tag = dwarf_tag(entry);
	scopes->has_parameters |= tag == DW_TAG_formal_parameter || tag == DW_TAG_base_type;
	if (tag == DW_TAG_subprogram)
		note_if_local(scopes, entry);
	else if (!tag_is_scope(tag))
		return false;
	if (tag != DW_TAG_lexical_block) {
		struct node node = { distance_of(scopes, entry), *parent };
		*parent = scopes->nodes->len;
		g_array_append_val(scopes->nodes, node);
	}
	return true;
}

static struct unit_scopes *scopes_of(struct scope_index *index, Dwarf_Die *entry)
{
	struct unit_scopes *scopes = g_hash_table_lookup(index->units, entry->cu);
	if (scopes)
		return scopes;
	scopes = g_new0(struct unit_scopes, 1);
	scopes->nodes = g_array_new(FALSE, FALSE, sizeof(struct node));
	scopes->local_functions =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
	g_hash_table_insert(index->units, entry->cu, scopes);
	if (dwarf_diecu(entry, &scopes->unit, NULL, NULL))
		entries_walk(&scopes->unit, visit, scopes, NO_PARENT);
	return scopes;
}

static int compare_nodes(const void *left, const void *right)
{
	const struct node *a = left, *b = right;
	return (a->entry > b->entry) - (a->entry < b->entry);
}

bool scope_index_ascend(struct scope_index *index, Dwarf_Die *entry)
{
	struct unit_scopes *scopes = scopes_of(index, entry);
	struct node wanted = { .entry = distance_of(scopes, entry) };
	guint at;
	if (!g_array_binary_search(scopes->nodes, &wanted, compare_nodes, &at))
		return false;
	uint32_t parent = g_array_index(scopes->nodes, struct node, at).parent;
	if (parent == NO_PARENT)
		return false;
	uint32_t distance = g_array_index(scopes->nodes, struct node, parent).entry;
	*entry = (Dwarf_Die){ .addr = (char *)scopes->unit.addr + distance, .cu = entry->cu };
	return true;
}

const GArray *scope_index_namesakes(struct scope_index *index, Dwarf_Die *function)
{
	return g_hash_table_lookup(scopes_of(index, function)->local_functions,
				   dwarf_diename(function) ?: "");
}

bool scope_index_has_parameters(struct scope_index *index, Dwarf_Die *entry)
{
	return scopes_of(index, entry)->has_parameters;
}
