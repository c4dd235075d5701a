/* A symbol table shows folding and aliases alike, so each symbol needs other proof of being a
 * function in its own right. */
#include "stacks/symbols/folding.h"

#include "stacks/symbols/symbol_origins.h"

#define MAX_COMMENT_SIZE (64 << 10)

/* As lld and mold lay a file out. Distributions strip the comment that names the linker. */
static bool has_unwind_table_first(const struct elf_file *file)
{
	const Elf64_Shdr *table = elf_file_section(file, ".eh_frame");
	const Elf64_Shdr *code = elf_file_section(file, ".text");
	return table && code && table->sh_addr < code->sh_addr;
}

bool linker_can_fold(const struct elf_file *file)
{
	const Elf64_Shdr *section = elf_file_section(file, ".comment");
	g_auto(file_view) comment = { 0 };
	if (elf_file_section(file, ".note.gnu.gold-version") || has_unwind_table_first(file))
		return true;
	if (!elf_file_view_section(file, section, &comment))
		return false;
	size_t size = MIN(comment.size, MAX_COMMENT_SIZE);
	return memmem(comment.bytes, size, "LLD ", 4) || memmem(comment.bytes, size, "mold ", 5);
}

/* Allocators often define the forms of operator new and delete as aliases of each other. */
static bool is_allocation_operator(const char *symbol)
{
	return g_str_has_prefix(symbol, "_Zn") || g_str_has_prefix(symbol, "_Zdl") ||
	       g_str_has_prefix(symbol, "_Zda");
}

static bool has_static_of_other_file(const struct aliases *aliases, const struct symbol *symbol)
{
	for (uint32_t i = 0; symbol->file && i < aliases->count; i++)
		if (aliases->symbols[i].file && aliases->symbols[i].file != symbol->file)
			return true;
	return false;
}

static bool is_own_function(const struct aliases *aliases, const struct symbol *symbol,
			    const struct folding_evidence *evidence)
{
	if (is_rust_symbol(symbol->name) || (symbol->file && has_internal_linkage(symbol->name)) ||
	    (evidence->definitions &&
	     definitions_have(evidence->definitions, symbol->name, aliases->start)))
		return true;
	if (evidence->is_whole || !evidence->linker_can_fold)
		return false;
	return is_mangled(symbol->name) ? !is_allocation_operator(symbol->name)
					: has_static_of_other_file(aliases, symbol);
}

static bool is_reserved(const char *symbol)
{
	return !is_mangled(symbol) && symbol[0] == '_' &&
	       (symbol[1] == '_' || g_ascii_isupper(symbol[1]));
}

/* A C library defines __read, and makes read a weak alias of it. */
static bool is_c_library_alias(const struct aliases *aliases, const struct symbol *symbol)
{
	for (uint32_t i = 0; symbol->is_weak && i < aliases->count; i++)
		if (is_reserved(aliases->symbols[i].name))
			return true;
	return is_reserved(symbol->name);
}

/* Whatever the linker, gcc folds the statics of one file. DWARF would show that. */
static bool may_be_own_function(const struct aliases *aliases, const struct symbol *symbol,
				const struct folding_evidence *evidence)
{
	bool can_be_folded = evidence->linker_can_fold ? !evidence->is_whole
						       : symbol->file && !evidence->definitions;
	return can_be_folded && !is_c_library_alias(aliases, symbol);
}

struct folding folding_count(const struct aliases *aliases, const struct folding_evidence *evidence,
			     struct name_pool *pool)
{
	/* By signature, since the variants of a constructor are one function. */
	g_autoptr(GHashTable) all = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) proven = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (const struct symbol *symbol = aliases->symbols;
	     symbol < aliases->symbols + aliases->count; symbol++) {
		bool is_proven = is_own_function(aliases, symbol, evidence);
		if (g_str_has_suffix(symbol->name, ".localalias") ||
		    !(is_proven || may_be_own_function(aliases, symbol, evidence)))
			continue;
		const char *signature =
			demangle_function(pool->demangler, symbol->name, false).signature;
		bool is_per_file = !is_mangled(symbol->name) || has_internal_linkage(symbol->name);
		char *key = g_strdup_printf("%u %s", is_per_file ? symbol->file : 0, signature);
		if (is_proven)
			g_hash_table_add(proven, g_strdup(key));
		g_hash_table_add(all, key);
	}
	uint32_t count = MAX(g_hash_table_size(proven), 1);
	return (struct folding){ count - 1, MAX(g_hash_table_size(all), 1) - count };
}
