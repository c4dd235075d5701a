/* Indexes function symbols by address, and picks among aliases. */
#include "stacks/symbols/symbol_table.h"

#include <string.h>

#include "base/range_index.h"
#include "stacks/symbols/demangler.h"

#define MAX_COPIED_NAMES_SIZE (256 << 10)

struct entry {
	/* The name is an offset into the names. */
	uint32_t name : 31, is_local : 1;
	uint32_t file : 31, is_weak : 1;
};

struct symbol_table {
	/* A range's value is the index of its struct entry. Those are in the table's order. */
	struct range_index functions;
	GArray *entries;
	/* The offsets of the source files' names. */
	GArray *files;
	struct file_view names;
	/* NULL where the names were copied. */
	struct elf_file *mapped_file;
};

static bool is_function(const struct elf_file *file, const Elf64_Sym *symbol)
{
	if (!symbol->st_name || symbol->st_shndx == SHN_UNDEF)
		return false;
	int type = ELF64_ST_TYPE(symbol->st_info);
	if (type == STT_FUNC || type == STT_GNU_IFUNC)
		return true;
	/* Assembly often gives no type. */
	return type == STT_NOTYPE && symbol->st_shndx < file->section_count &&
	       (file->sections[symbol->st_shndx].sh_flags & SHF_EXECINSTR);
}

static bool is_variable(const struct elf_file *file, const Elf64_Sym *symbol)
{
	return symbol->st_name && symbol->st_shndx != SHN_UNDEF && symbol->st_size &&
	       ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT;
}

typedef bool symbol_filter(const struct elf_file *file, const Elf64_Sym *symbol);

/* The local symbols of each object file follow the name of its source. Hidden ones were global. */
static void add_symbols(struct symbol_table *table, const struct elf_file *file,
			const struct file_view *symbols, symbol_filter *is_wanted)
{
	Elf64_Sym symbol;
	for (size_t at = 0; at + sizeof(symbol) <= symbols->size; at += sizeof(symbol)) {
		memcpy(&symbol, symbols->bytes + at, sizeof(symbol));
		if (symbol.st_name >= MIN(table->names.size, INT32_MAX))
			continue;
		if (ELF64_ST_TYPE(symbol.st_info) == STT_FILE)
			g_array_append_val(table->files, symbol.st_name);
		if (!is_wanted(file, &symbol))
			continue;
		bool is_local = ELF64_ST_BIND(symbol.st_info) == STB_LOCAL;
		bool is_static = is_local && ELF64_ST_VISIBILITY(symbol.st_other) == STV_DEFAULT;
		struct entry entry = { symbol.st_name, is_local, is_static ? table->files->len : 0,
				       ELF64_ST_BIND(symbol.st_info) == STB_WEAK };
		range_index_add(&table->functions, symbol.st_value,
				symbol.st_value + MAX(symbol.st_size, 1), table->entries->len);
		g_array_append_val(table->entries, entry);
	}
}

static bool load_names(struct symbol_table *table, struct elf_file *file, const Elf64_Shdr *names)
{
	if (names->sh_size <= MAX_COPIED_NAMES_SIZE)
		return file_view_reserve(&table->names, names->sh_size) &&
		       file_read_exactly(file->fd, table->names.bytes, names->sh_size,
					 names->sh_offset);
	table->mapped_file = elf_file_ref(file);
	return elf_file_view_section(file, names, &table->names);
}

static struct symbol_table *open_table(struct elf_file *file, uint32_t type,
				       symbol_filter *is_wanted)
{
	const Elf64_Shdr *section = elf_file_section_of_type(file, type);
	const Elf64_Shdr *names = section ? elf_file_section_at(file, section->sh_link) : NULL;
	g_auto(file_view) symbols = { 0 };
	if (!names || !elf_file_view_section(file, section, &symbols))
		return NULL;

	struct symbol_table *table = g_new0(struct symbol_table, 1);
	table->entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	table->files = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	if (load_names(table, file, names))
		add_symbols(table, file, &symbols, is_wanted);
	range_index_sort(&table->functions);
	if (!table->functions.count || !elf_file_is_unchanged(file))
		g_clear_pointer(&table, symbol_table_free);
	return table;
}

struct symbol_table *symbol_table_open(struct elf_file *file, uint32_t type)
{
	return open_table(file, type, is_function);
}

struct symbol_table *symbol_table_open_variables(struct elf_file *file, uint32_t type)
{
	return open_table(file, type, is_variable);
}

void symbol_table_free(struct symbol_table *table)
{
	if (!table)
		return;
	range_index_clear(&table->functions);
	g_array_unref(table->entries);
	g_array_unref(table->files);
	file_view_clear(&table->names);
	elf_file_unref(table->mapped_file);
	g_free(table);
}

uint32_t symbol_table_count(const struct symbol_table *table)
{
	return table ? table->entries->len : 0;
}

uint32_t symbol_table_file_count(const struct symbol_table *table)
{
	return table ? table->files->len : 0;
}

const char *symbol_table_file(const struct symbol_table *table, uint32_t file)
{
	return file ? (const char *)table->names.bytes +
			       g_array_index(table->files, uint32_t, file - 1)
		    : "";
}

struct symbol symbol_table_at(const struct symbol_table *table, uint32_t index)
{
	struct entry entry = g_array_index(table->entries, struct entry, index);
	return (struct symbol){ .name = (const char *)table->names.bytes + entry.name,
				.index = index,
				/* GNU ld ends the last source with one that has no name. */
				.file = *symbol_table_file(table, entry.file) ? entry.file : 0,
				.is_local = entry.is_local,
				.is_weak = entry.is_weak };
}

/* Lower is plainer: first by leading underscores, then exported before local, then by length. */
static uint64_t oddness(const struct symbol *symbol)
{
	uint64_t underscores = is_mangled(symbol->name) ? 0 : MIN(strspn(symbol->name, "_"), 3);
	return underscores << 32 | (uint64_t)symbol->is_local << 31 |
	       MIN(strcspn(symbol->name, "@"), MAX_NAME_LENGTH);
}

static void add_alias(struct aliases *aliases, struct symbol symbol)
{
	if (!*symbol.name || aliases->count == MAX_ALIASES)
		return;
	aliases->symbols[aliases->count++] = symbol;
	if (oddness(&symbol) <= oddness(&aliases->symbols[0])) {
		aliases->symbols[aliases->count - 1] = aliases->symbols[0];
		aliases->symbols[0] = symbol;
	}
}

void symbol_table_find(const struct symbol_table *table, struct file_address address,
		       struct aliases *aliases)
{
	const struct range *next =
		table ? range_index_find(&table->functions, address.value) : NULL;
	for (int i = 0; next && i < MAX_ALIASES; i++) {
		/* A label inside a function, or at its start, does not stand for it. */
		if (!aliases->count || (aliases->size == 1 && next->size > 1)) {
			aliases->count = 0;
			aliases->start.value = next->start;
			aliases->size = next->size;
		} else if (next->start != aliases->start.value) {
			break;
		}
		if (next->size == aliases->size)
			add_alias(aliases, symbol_table_at(table, next->value));
		next = range_index_find_next(&table->functions, next, address.value);
	}
}

bool symbol_table_mentions(const struct symbol_table *table, const char *text)
{
	return table && memmem(table->names.bytes, table->names.size, text, strlen(text));
}

bool symbol_table_is_unchanged(const struct symbol_table *table)
{
	return !table || !table->mapped_file || elf_file_is_unchanged(table->mapped_file);
}
