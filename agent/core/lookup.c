/* Reads the hash tables of the objects in the loader's list. */
#include "agent/core/lookup.h"

#include <string.h>
#include <sys/mman.h>

#include "agent/arch/system.h"
#include "agent/core/system.h"
#include "agent/core/text.h"

#define HIDDEN_VERSION 0x8000
/* Enough for a library that needs libc++, which needs libc++abi. */
#define DEEPEST_NEED 3

struct tables {
	const ElfW(Sym) * symbols;
	const char *strings, *soname;
	const uint32_t *gnu_hash, *hash;
	const uint16_t *versions;
};

/* The loader has relocated these entries, unless they lie in read-only memory. */
static const void *address_of(const struct link_map *object, const ElfW(Dyn) * entry)
{
	uintptr_t value = entry->d_un.d_ptr;
	return (const void *)(value < object->l_addr ? value + object->l_addr : value);
}

static struct tables tables_of(const struct link_map *object)
{
	struct tables tables = { 0 };
	size_t soname = 0;
	for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_SYMTAB)
			tables.symbols = address_of(object, entry);
		else if (entry->d_tag == DT_STRTAB)
			tables.strings = address_of(object, entry);
		else if (entry->d_tag == DT_GNU_HASH)
			tables.gnu_hash = address_of(object, entry);
		else if (entry->d_tag == DT_HASH)
			tables.hash = address_of(object, entry);
		else if (entry->d_tag == DT_VERSYM)
			tables.versions = address_of(object, entry);
		else if (entry->d_tag == DT_SONAME)
			soname = entry->d_un.d_val;
	}
	tables.soname = tables.strings ? tables.strings + soname : "";
	return tables;
}

/* The run of symbols among which @name must be. */
static void find_candidates(const struct tables *tables, const char *name, uint32_t *first,
			    uint32_t *end)
{
	const uint32_t *table = tables->gnu_hash;
	*first = 0;
	*end = !table && tables->hash ? tables->hash[1] : 0;
	if (!table || !table[0])
		return;
	uint32_t hash = 5381;
	for (; *name; name++)
		hash = hash * 33 + (unsigned char)*name;
	const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof(*table));
	const uint32_t *chains = buckets + table[0];
	*end = *first = buckets[hash % table[0]];
	if (*first)
		while (!(chains[(*end)++ - table[1]] & 1))
			continue;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
	const ElfW(Sym) *symbol = &tables->symbols[index];
	return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
	       strcmp(tables->strings + symbol->st_name, name) == 0;
}

void lookup_versions(const struct link_map *object, const char *name, symbol_visitor *visit,
		     void *data)
{
	struct tables tables = tables_of(object);
	uint32_t index, end;
	find_candidates(&tables, name, &index, &end);
	for (; index < end && tables.symbols && tables.strings; index++)
		if (defines(&tables, index, name))
			visit(&tables.symbols[index], data);
}

void *lookup_in(const struct link_map *object, const char *name)
{
	struct tables tables = tables_of(object);
	const ElfW(Sym) *found = NULL;
	uint32_t index, end;
	find_candidates(&tables, name, &index, &end);
	for (; index < end && tables.symbols && tables.strings; index++)
		if (defines(&tables, index, name) &&
		    (!found || !tables.versions || !(tables.versions[index] & HIDDEN_VERSION)))
			found = &tables.symbols[index];
	if (!found)
		return NULL;
	void *address = (void *)(object->l_addr + found->st_value);
	return ELF64_ST_TYPE(found->st_info) == STT_GNU_IFUNC ? ((void *(*)(void))address)()
							      : address;
}

static const void *linked(const void *entry, size_t offset)
{
	return offset ? (const char *)entry + offset : NULL;
}

/* The name of the version that a symbol needs or has; NULL for none. */
static const char *version_of(const struct link_map *object, const struct tables *tables,
			      size_t index)
{
	unsigned number = tables->versions ? tables->versions[index] & ~HIDDEN_VERSION : 0;
	if (number <= VER_NDX_GLOBAL)
		return NULL;
	for (const ElfW(Verneed) *file = lookup_table(object, DT_VERNEED); file;
	     file = linked(file, file->vn_next))
		for (const ElfW(Vernaux) *need = linked(file, file->vn_aux); need;
		     need = linked(need, need->vna_next))
			if ((need->vna_other & ~HIDDEN_VERSION) == number)
				return tables->strings + need->vna_name;
	for (const ElfW(Verdef) *own = lookup_table(object, DT_VERDEF); own;
	     own = linked(own, own->vd_next)) {
		const ElfW(Verdaux) *name = linked(own, own->vd_aux);
		if (own->vd_ndx == number && name)
			return tables->strings + name->vda_name;
	}
	return NULL;
}

/* A reference without a version gets the oldest, so then all must be the same function. */
bool lookup_accepts_default(const struct link_map *object, size_t index,
			    const struct link_map *definer)
{
	struct tables asking = tables_of(object), tables = tables_of(definer);
	const char *name = asking.strings + asking.symbols[index].st_name;
	const char *wanted = version_of(object, &asking, index);
	uintptr_t usual = (uintptr_t)lookup_in(definer, name);
	bool has_match = false;
	uint32_t each, end;
	for (find_candidates(&tables, name, &each, &end); each < end; each++) {
		if (!defines(&tables, each, name))
			continue;
		const char *version = version_of(definer, &tables, each);
		if (wanted && version && strcmp(wanted, version) != 0)
			continue;
		if (definer->l_addr + tables.symbols[each].st_value != usual)
			return false;
		has_match = true;
	}
	return has_match;
}

const struct link_map *lookup_object(const struct dl_phdr_info *info)
{
	const struct link_map *object = _r_debug.r_map;
	while (object && object->l_name != info->dlpi_name)
		object = object->l_next;
	return object;
}

const struct link_map *lookup_definer(const char *name)
{
	const struct link_map *object = _r_debug.r_map;
	while (object && !lookup_in(object, name))
		object = object->l_next;
	return object;
}

const void *lookup_table(const struct link_map *object, ElfW(Sxword) tag)
{
	for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return address_of(object, entry);
	return NULL;
}

const struct link_map *lookup_own_object(void)
{
	const struct link_map *object = _r_debug.r_map;
	while (object && object->l_ld != _DYNAMIC)
		object = object->l_next;
	return object;
}

static bool is_ours(const struct link_map *object)
{
	return lookup_in(object, "profd_start") || lookup_in(object, "profd_is_preloaded");
}

void *lookup_next(const char *name)
{
	bool is_behind = false;
	for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
		void *found = lookup_in(object, name);
		if (found &&
		    (is_behind ? !is_ours(object) : !!lookup_in(object, "gnu_get_libc_version")))
			return found;
		is_behind |= object->l_ld == _DYNAMIC;
	}
	return NULL;
}

static void *search_needs(const struct link_map *object, const char *name, unsigned depth)
{
	void *found = is_ours(object) ? NULL : lookup_in(object, name);
	const char *strings = tables_of(object).strings;
	for (const ElfW(Dyn) *entry = object->l_ld; !found && depth && entry->d_tag != DT_NULL;
	     entry++)
		for (const struct link_map *other = _r_debug.r_map;
		     !found && entry->d_tag == DT_NEEDED && other; other = other->l_next)
			if (strcmp(tables_of(other).soname, strings + entry->d_un.d_val) == 0)
				found = search_needs(other, name, depth - 1);
	return found;
}

void *lookup_for(const struct link_map *object, const char *name)
{
	void *found = NULL;
	for (unsigned depth = 0; !found && depth <= DEEPEST_NEED; depth++)
		found = search_needs(object, name, depth);
	return found;
}

/* The loader takes a symbol with no value for a mere reference. */
void lookup_withdraw(const char *prefix)
{
	const struct link_map *own = lookup_own_object();
	struct tables tables = own ? tables_of(own) : (struct tables){ 0 };
	if (!tables.hash)
		return;
	uintptr_t start = (uintptr_t)tables.symbols & -system_page_size();
	size_t size = (uintptr_t)(tables.symbols + tables.hash[1]) - start;
	if (system_call(SYS_mprotect, start, size, PROT_READ | PROT_WRITE) != 0)
		return;
	for (ElfW(Sym) *symbol = (void *)tables.symbols; (uintptr_t)symbol < start + size; symbol++)
		if (text_after(tables.strings + symbol->st_name, prefix))
			*symbol = (ElfW(Sym)){ .st_name = symbol->st_name,
					       .st_info = symbol->st_info };
	system_call(SYS_mprotect, start, size, PROT_READ);
}

/* A runtime that gcc links statically exports only the functions that it intercepts. */
bool lookup_finds_sanitizer(void)
{
	static const char names[][24] = { "__asan_init", "__hwasan_init", "__lsan_do_leak_check",
					  "__msan_init", "__tsan_init" };
	const struct link_map *program = _r_debug.r_map;
	for (const struct link_map *object = program; object; object = object->l_next)
		for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
			if (lookup_in(object, names[i]))
				return true;
	return program && lookup_in(program, "malloc") && lookup_in(program, "pthread_create") &&
	       lookup_in(program, "pthread_join");
}
