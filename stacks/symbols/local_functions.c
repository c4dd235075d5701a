/* Spells all of a unit's functions of one name at once, to find those that read alike. */
#include "stacks/symbols/local_functions.h"

#include "stacks/symbols/spelling.h"

/* Of one name in one unit. */
#define MAX_NAMESAKES 16384

struct local_functions {
	struct name_pool *pool;
	struct scope_index *scopes;
	/* The pool's signature, by the address of the declaration. */
	GHashTable *signatures;
};

struct candidate {
	void *declaration;
	char *signature;
	/* Its line and its column. */
	uint64_t position;
};

struct local_functions *local_functions_new(struct name_pool *pool)
{
	struct local_functions *functions = g_new(struct local_functions, 1);
	*functions =
		(struct local_functions){ pool, scope_index_new(), g_hash_table_new(NULL, NULL) };
	return functions;
}

void local_functions_free(struct local_functions *functions)
{
	g_hash_table_unref(functions->signatures);
	scope_index_free(functions->scopes);
	g_free(functions);
}

const char *local_functions_name(struct local_functions *functions, Dwarf_Die *function)
{
	g_autoptr(GString) text = g_string_new(NULL);
	spell_name(text, functions->scopes, *function);
	return name_pool_keep(functions->pool, text->str);
}

Dwarf_Die local_functions_locate(struct local_functions *functions, Dwarf_Die function)
{
	if (entry_number(&function, DW_AT_decl_line) || !entry_flag(&function, DW_AT_artificial))
		return function;
	Dwarf_Die type = entry_declaration(function);
	return scope_index_ascend(functions->scopes, &type) ? type : function;
}

static struct candidate describe(struct local_functions *functions, Dwarf_Die declaration)
{
	GString *text = g_string_new(NULL);
	spell_name(text, functions->scopes, declaration);
	spell_parameters(text, functions->scopes, declaration);
	signature_abridge(text);
	Dwarf_Die located = local_functions_locate(functions, declaration);
	return (struct candidate){ declaration.addr, g_string_free(text, FALSE),
				   (uint64_t)entry_number(&located, DW_AT_decl_line) << 32 |
					   entry_number(&located, DW_AT_decl_column) };
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	return strcmp(a->signature, b->signature)
		       ?: (a->position > b->position) - (a->position < b->position);
}

static void spell_all(struct local_functions *functions, const GArray *namesakes)
{
	g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(struct candidate));
	for (guint i = 0; i < namesakes->len; i++) {
		struct candidate one = describe(functions, g_array_index(namesakes, Dwarf_Die, i));
		g_array_append_val(list, one);
	}
	g_array_sort(list, compare_candidates);
	struct candidate *all = (struct candidate *)list->data;
	for (guint i = 0, serial = 0; i < list->len; i++) {
		bool has_next =
			i + 1 < list->len && g_str_equal(all[i].signature, all[i + 1].signature);
		serial += has_next || serial;
		const char *kept =
			name_pool_keep_signature(functions->pool, all[i].signature, serial);
		g_hash_table_insert(functions->signatures, all[i].declaration, (void *)kept);
		serial = has_next ? serial : 0;
		g_free(all[i].signature);
	}
}

const char *local_functions_signature(struct local_functions *functions, Dwarf_Die *declaration)
{
	const GArray *namesakes = scope_index_namesakes(functions->scopes, declaration);
	if (namesakes && namesakes->len <= MAX_NAMESAKES &&
	    !g_hash_table_contains(functions->signatures,
				   g_array_index(namesakes, Dwarf_Die, 0).addr))
		spell_all(functions, namesakes);
	return g_hash_table_lookup(functions->signatures, declaration->addr);
}
