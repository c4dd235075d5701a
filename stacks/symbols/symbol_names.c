/* Joins .symtab or MiniDebugInfo with .dynsym, and demangles each symbol once. */
#include "stacks/symbols/symbol_names.h"

#include "stacks/symbols/mini_debug_info.h"
#include "stacks/symbols/symbol_origins.h"

struct symbol_names {
	struct name_pool *pool;
	struct elf_file *file;
	struct symbol_table *symbols, *exports;
	bool is_vdso, is_mini, knows_exports;
	const char *problem;
	/* Of the symbols; or of the exports, where there is nothing else. */
	struct symbol_origins *origins;
	/* Of struct symbol_function, by its start and its name in the table. */
	GHashTable *functions;
};

static guint hash_function(const void *data)
{
	return g_int64_hash(&((const struct symbol_function *)data)->start.value);
}

static gboolean is_same_function(const void *left, const void *right)
{
	const struct symbol_function *a = left, *b = right;
	return a->start.value == b->start.value && a->symbol.name == b->symbol.name;
}

struct symbol_names *symbol_names_open(struct elf_file *file, struct elf_file *symbol_file,
				       bool is_vdso, struct name_pool *pool)
{
	struct symbol_names *names = g_new(struct symbol_names, 1);
	*names = (struct symbol_names){
		.pool = pool,
		.file = file ? elf_file_ref(file) : NULL,
		.symbols = symbol_file ? symbol_table_open(symbol_file, SHT_SYMTAB) : NULL,
		.is_vdso = is_vdso,
		.functions = g_hash_table_new_full(hash_function, is_same_function, g_free, NULL),
	};
	g_autoptr(elf_file) mini =
		file && !names->symbols ? mini_debug_info_open(file, &names->problem) : NULL;
	if (mini)
		names->symbols = symbol_table_open(mini, SHT_SYMTAB);
	names->is_mini = mini != NULL;
	return names;
}

void symbol_names_free(struct symbol_names *names)
{
	g_hash_table_unref(names->functions);
	g_clear_pointer(&names->origins, symbol_origins_free);
	symbol_table_free(names->symbols);
	symbol_table_free(names->exports);
	elf_file_unref(names->file);
	g_free(names);
}

const char *symbol_names_problem(const struct symbol_names *names)
{
	return names->problem;
}

bool symbol_names_have_locals(const struct symbol_names *names)
{
	return names->symbols != NULL;
}

void symbol_names_list_aliases(struct symbol_names *names, struct file_address address,
			       struct aliases *aliases)
{
	aliases->count = 0;
	symbol_table_find(names->symbols, address, aliases);
	/* MiniDebugInfo has only the internal aliases of an exported function. */
	if (aliases->count && !names->is_mini)
		return;
	if (names->file && !names->knows_exports)
		names->exports = symbol_table_open(names->file, SHT_DYNSYM);
	names->knows_exports = true;
	symbol_table_find(names->exports, address, aliases);
}

static struct source_line read_symbol(struct symbol_names *names, const char *symbol)
{
	if (!names->origins)
		names->origins = symbol_origins_new(names->symbols ?: names->exports);
	/* The C library exports the vdso's plain names too, so these keep their prefix. */
	g_autofree char *prefixed =
		names->is_vdso && symbol[0] != '_' ? g_strconcat("__vdso_", symbol, NULL) : NULL;
	return name_pool_keep_function(names->pool, prefixed ?: symbol,
				       symbol_origins_is_ada(names->origins, symbol));
}

struct symbol_function *symbol_names_find(struct symbol_names *names, struct file_address address)
{
	struct aliases aliases;
	symbol_names_list_aliases(names, address, &aliases);
	if (!aliases.count)
		return NULL;
	struct symbol_function wanted = { aliases.symbols[0], aliases.start,
					  .has_aliases = aliases.count > 1 };
	struct symbol_function *function = g_hash_table_lookup(names->functions, &wanted);
	if (!function) {
		function = g_memdup2(&wanted, sizeof(wanted));
		function->line = read_symbol(names, wanted.symbol.name);
		g_hash_table_add(names->functions, function);
	}
	return function;
}

struct source_line symbol_names_locate(struct symbol_names *names, struct symbol_function *function)
{
	if (!function->knows_origin) {
		struct symbol_origin origin = symbol_origins_find(names->origins, function->symbol);
		function->numbered_signature = name_pool_keep_signature(
			names->pool, function->line.signature, origin.serial);
		function->source_file = name_pool_keep(names->pool, origin.file);
		function->knows_origin = true;
	}
	return (struct source_line){ .function = function->line.function,
				     .signature = function->numbered_signature,
				     .local_file = function->source_file };
}

bool symbol_names_are_unchanged(const struct symbol_names *names)
{
	return symbol_table_is_unchanged(names->symbols);
}
