/* Goes through the symbol tables, and demangles only the symbols that may match. */
#include "collectors/events/function_search.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "stacks/symbols/demangler.h"
#include "stacks/symbols/mini_debug_info.h"
#include "stacks/symbols/symbol_suffix.h"
#include "stacks/target/image/debug_file.h"

#define VERSION_IS_HIDDEN 0x8000
#define IDENTIFIER G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

struct search {
	const struct target_file *file;
	/* Without the version, which may be NULL. */
	const char *name, *version;
	/* What each mangled symbol of that name holds. */
	const char *fragment;
	struct demangler *demangler;
	/* NULL in the first pass. */
	struct suggestion *near;
	GArray *entries;
};

/* The number that .gnu.version has for @version; 0 where the file does not define it. */
static unsigned find_version(const struct elf_file *file, const char *version)
{
	const Elf64_Shdr *section = elf_file_section_of_type(file, SHT_GNU_verdef);
	g_auto(file_view) table = { 0 }, names = { 0 };
	if (!elf_file_view_section(file, section, &table) ||
	    !elf_file_view_section(file, elf_file_section_at(file, section->sh_link), &names))
		return 0;
	Elf64_Verdef entry = { .vd_next = 1 };
	Elf64_Verdaux first;
	for (size_t at = 0; entry.vd_next && at + sizeof(entry) <= table.size;
	     at += entry.vd_next) {
		memcpy(&entry, table.bytes + at, sizeof(entry));
		if (at + entry.vd_aux + sizeof(first) > table.size)
			break;
		memcpy(&first, table.bytes + at + entry.vd_aux, sizeof(first));
		if (first.vda_name < names.size &&
		    g_str_equal((char *)names.bytes + first.vda_name, version))
			return entry.vd_ndx;
	}
	return 0;
}

static bool matches(struct search *search, const char *symbol)
{
	const char *at = strchr(symbol, '@');
	/* A cold part is jumped to, and a split-off part is called by the function itself. */
	if ((at && at[1] != '@') || strstr(symbol, ".cold") || g_str_has_prefix(symbol, "_ZT"))
		return false;
	if (g_str_equal(symbol, search->name))
		return true;
	if (strstr(symbol, ".part."))
		return false;
	if (!is_mangled(symbol))
		return g_str_has_prefix(symbol, search->name) &&
		       symbol_stem_length(symbol) == strlen(search->name);
	if (!strstr(symbol, search->fragment))
		return false;
	search->demangler = search->demangler ?: demangler_new();
	struct demangled plain = demangle_function(search->demangler, symbol, false);
	if (!g_str_has_prefix(search->name, plain.name))
		return false;
	const char *rest = search->name + strlen(plain.name);
	return !*rest || g_strcmp0(rest, plain.signature) == 0;
}

static void consider(struct search *search, const char *symbol)
{
	if (!is_mangled(symbol)) {
		suggestion_consider(search->near, symbol);
	} else if (*search->fragment && strstr(symbol, search->fragment)) {
		search->demangler = search->demangler ?: demangler_new();
		const char *name = demangle(search->demangler, symbol);
		g_autofree char *scoped = g_strconcat("::", search->name, NULL);
		suggestion_consider(search->near, name);
		if (!search->near->best && g_str_has_suffix(name, scoped))
			search->near->best = g_strdup(name);
	}
}

/* Where profd has loaded the very same file, the loader has picked for this processor. */
static bool resolve_indirect(const struct target_file *file, const char *symbol,
			     struct file_address *address)
{
	void *library = dlopen(file->path, RTLD_LAZY | RTLD_NOLOAD);
	void *code = library ? dlsym(library, symbol) : NULL;
	Dl_info info;
	struct link_map *map;
	struct stat own;
	bool is_same = code && dladdr1(code, &info, (void **)&map, RTLD_DL_LINKMAP) &&
		       stat(map->l_name, &own) == 0 && own.st_ino == file->elf->status.st_ino &&
		       own.st_dev == file->elf->status.st_dev;
	if (is_same)
		address->value = (uintptr_t)code - map->l_addr;
	if (library)
		dlclose(library);
	return is_same;
}

static void search_table(struct search *search, const struct elf_file *file, uint32_t type)
{
	const Elf64_Shdr *table = file ? elf_file_section_of_type(file, type) : NULL;
	g_auto(file_view) symbols = { 0 }, names = { 0 }, versions = { 0 };
	if (!table || !elf_file_view_section(file, table, &symbols) ||
	    !elf_file_view_section(file, elf_file_section_at(file, table->sh_link), &names))
		return;
	if (type == SHT_DYNSYM)
		elf_file_view_section(file, elf_file_section_of_type(file, SHT_GNU_versym),
				      &versions);
	unsigned wanted = search->version ? find_version(file, search->version) : 0;
	for (size_t i = 0; i < symbols.size / sizeof(Elf64_Sym); i++) {
		Elf64_Sym symbol;
		uint16_t version = 0;
		memcpy(&symbol, symbols.bytes + i * sizeof(symbol), sizeof(symbol));
		if (i < versions.size / sizeof(version))
			memcpy(&version, versions.bytes + i * sizeof(version), sizeof(version));
		/* A symbol without a type may be a table in the code. */
		int kind = ELF64_ST_TYPE(symbol.st_info);
		if ((kind != STT_FUNC && kind != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF ||
		    symbol.st_name >= names.size)
			continue;
		const char *name = (char *)names.bytes + symbol.st_name;
		if (search->near) {
			consider(search, name);
			continue;
		}
		bool has_version = search->version
					   ? wanted && (version & ~VERSION_IS_HIDDEN) == wanted
					   : !(version & VERSION_IS_HIDDEN);
		if (!has_version || !matches(search, name))
			continue;
		struct function_entry entry = { { symbol.st_value }, false };
		entry.is_unresolved = kind == STT_GNU_IFUNC &&
				      !resolve_indirect(search->file, search->name, &entry.address);
		g_array_append_val(search->entries, entry);
	}
}

static bool has_all_symbols(const struct elf_file *file)
{
	return elf_file_section_of_type(file, SHT_SYMTAB) != NULL;
}

static struct elf_file *find_symbol_file(const struct target_file *file,
					 const char *const *symbol_folders)
{
	if (has_all_symbols(file->elf))
		return elf_file_ref(file->elf);
	struct debug_search search = { file->path, &file->elf->build_id, file->elf, file->root,
				       symbol_folders };
	const char *problem = NULL;
	return debug_file_find(&search, has_all_symbols)
		       ?: mini_debug_info_open(file->elf, &problem);
}

/* The last name before any arguments. An operator's is not spelt out in its symbol. */
static char *fragment_of(const char *name)
{
	if (strstr(name, "operator"))
		return g_strdup("");
	size_t end = strcspn(name, "<({"), start = end;
	while (start > 0 && strchr(IDENTIFIER, name[start - 1]))
		start--;
	/* Names in std are abbreviated. */
	return g_strndup(name + start, g_str_has_prefix(name, "std::") ? 0 : end - start);
}

GArray *function_search(const struct target_file *file, const char *const *symbol_folders,
			const char *name, struct suggestion *near)
{
	g_autofree char *plain = g_strndup(name, strcspn(name, "@"));
	g_autofree char *fragment = fragment_of(plain);
	struct search search = {
		.file = file,
		.name = plain,
		.version = strchr(name, '@') ? strrchr(name, '@') + 1 : NULL,
		.fragment = fragment,
		.entries = g_array_new(FALSE, FALSE, sizeof(struct function_entry)),
	};
	search_table(&search, file->elf, SHT_DYNSYM);
	/* The other table does not always tell an export's versions apart. */
	bool is_settled = search.entries->len && !search.demangler;
	g_autoptr(elf_file) symbol_file =
		is_settled ? NULL : find_symbol_file(file, symbol_folders);
	search_table(&search, symbol_file, SHT_SYMTAB);
	if (!search.entries->len) {
		search.near = near;
		search_table(&search, file->elf, SHT_DYNSYM);
		search_table(&search, symbol_file, SHT_SYMTAB);
	}
	g_clear_pointer(&search.demangler, demangler_free);
	return search.entries;
}
