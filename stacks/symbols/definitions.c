/* Keeps a hash of each definition's symbol and address. Of a folded function, gold leaves the
 * address of the code that stands for it, lld leaves 0, and gcc leaves none. */
#include "stacks/symbols/definitions.h"

#include <glib.h>

#include "stacks/symbols/symbol_suffix.h"

#define FNV_PRIME UINT64_C(0x100000001b3)

struct definitions {
	GHashTable *units, *hashes;
};

struct definitions *definitions_new(void)
{
	struct definitions *definitions = g_new(struct definitions, 1);
	*definitions =
		(struct definitions){ g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL) };
	return definitions;
}

void definitions_free(struct definitions *definitions)
{
	g_hash_table_unref(definitions->units);
	g_hash_table_unref(definitions->hashes);
	g_free(definitions);
}

static void *hash_of(const char *symbol, uint64_t address)
{
	uint64_t hash = (address + 1) * FNV_PRIME;
	for (size_t i = symbol_stem_length(symbol); i-- > 0;)
		hash = (hash ^ (uint8_t)symbol[i]) * FNV_PRIME;
	return GSIZE_TO_POINTER(hash);
}

static bool visit(void *data, Dwarf_Die *entry, uint32_t *context)
{
	struct definitions *definitions = data;
	int tag = dwarf_tag(entry);
	if (tag != DW_TAG_subprogram)
		return tag_is_scope(tag);
	if (dwarf_hasattr(entry, DW_AT_declaration) || dwarf_hasattr(entry, DW_AT_inline))
		return false;
	const char *symbol = entry_linkage_name(entry) ?: dwarf_diename(entry);
	Dwarf_Addr base, start = 0, end;
	dwarf_ranges(entry, 0, &base, &start, &end);
	if (symbol)
		g_hash_table_add(definitions->hashes,
				 hash_of(symbol, is_discarded(start) ? 0 : start));
	return true;
}

void definitions_add_unit(struct definitions *definitions, Dwarf_Die *unit)
{
	if (g_hash_table_add(definitions->units, unit->addr))
		entries_walk(unit, visit, definitions, 0);
}

bool definitions_have(const struct definitions *definitions, const char *symbol,
		      struct file_address start)
{
	return g_hash_table_contains(definitions->hashes, hash_of(symbol, start.value)) ||
	       g_hash_table_contains(definitions->hashes, hash_of(symbol, 0));
}
