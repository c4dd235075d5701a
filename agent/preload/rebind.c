/* Writes to an object's symbol table and to its relocated words, and leaves each page as protected
 * as it was. */
#include "agent/preload/rebind.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "agent/arch/abi.h"
#include "agent/arch/system.h"
#include "agent/core/lookup.h"
#include "agent/core/system.h"

struct pages {
	uintptr_t start, end;
	int protection;
};

/* The pages around @address that the loader has given one protection. */
static struct pages pages_around(const struct dl_phdr_info *info, uintptr_t address)
{
	struct pages found = { 0 };
	for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
	     each++) {
		uintptr_t start = (info->dlpi_addr + each->p_vaddr) & -system_page_size();
		uintptr_t end = info->dlpi_addr + each->p_vaddr + each->p_memsz;
		if (each->p_type == PT_GNU_RELRO && start <= address &&
		    address < (end & -system_page_size()))
			return (struct pages){ start, end & -system_page_size(), PROT_READ };
		if (each->p_type == PT_LOAD && start <= address && address < end)
			found = (struct pages){ start, end,
						PROT_READ |
							(each->p_flags & PF_W ? PROT_WRITE : 0) |
							(each->p_flags & PF_X ? PROT_EXEC : 0) };
	}
	return found;
}

bool rebinder_finish(struct rebinder *rebinder)
{
	if (rebinder->end)
		system_call(SYS_mprotect, rebinder->start, rebinder->end - rebinder->start,
			    rebinder->protection);
	rebinder->start = rebinder->end = 0;
	return !rebinder->has_failed;
}

static bool make_writable(struct rebinder *rebinder, uintptr_t address)
{
	if (rebinder->start <= address && address < rebinder->end)
		return true;
	struct pages pages = pages_around(rebinder->info, address);
	if (pages.protection & PROT_WRITE)
		return true;
	rebinder_finish(rebinder);
	if (!pages.end || system_call(SYS_mprotect, pages.start, pages.end - pages.start,
				      pages.protection | PROT_WRITE) != 0)
		return false;
	rebinder->start = pages.start;
	rebinder->end = pages.end;
	rebinder->protection = pages.protection;
	return true;
}

/* Another thread may be reading the word, and can use either value. */
static void store(struct rebinder *rebinder, const void *word, uintptr_t value)
{
	if (!rebinder->has_failed && make_writable(rebinder, (uintptr_t)word))
		atomic_store((_Atomic uintptr_t *)word, value);
	else
		rebinder->has_failed = true;
}

static size_t dynamic_number(const struct link_map *object, ElfW(Sxword) tag)
{
	for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

struct definition {
	struct rebinder *rebinder;
	uintptr_t real, wrapper;
};

static void redefine(const ElfW(Sym) * symbol, void *data)
{
	const struct definition *definition = data;
	uintptr_t base = definition->rebinder->object->l_addr;
	if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
	    base + symbol->st_value == definition->real)
		store(definition->rebinder, &symbol->st_value, definition->wrapper - base);
}

/* One function may have several versions. */
void rebind_definition(struct rebinder *rebinder, const char *name, void *real, void *wrapper)
{
	lookup_versions(rebinder->object, name, redefine,
			&(struct definition){ rebinder, (uintptr_t)real, (uintptr_t)wrapper });
}

static void rebind_table(struct rebinder *rebinder, ElfW(Sxword) table, ElfW(Sxword) size,
			 size_t first, reference_chooser *choose, void *data)
{
	const struct link_map *object = rebinder->object;
	const ElfW(Rela) *relocations = lookup_table(object, table);
	const ElfW(Sym) *symbols = lookup_table(object, DT_SYMTAB);
	const char *strings = lookup_table(object, DT_STRTAB);
	size_t count = relocations ? dynamic_number(object, size) / sizeof(*relocations) : 0;
	for (size_t i = first; i < count; i++) {
		const ElfW(Rela) *each = &relocations[i];
		void **word = (void **)(object->l_addr + each->r_offset);
		if (!abi_relocation_is_address(ELF64_R_TYPE(each->r_info)) || each->r_addend ||
		    (uintptr_t)word % sizeof(*word))
			continue;
		void *chosen =
			choose(strings + symbols[ELF64_R_SYM(each->r_info)].st_name, *word, data);
		if (chosen != *word)
			store(rebinder, word, (uintptr_t)chosen);
	}
}

/* The relative relocations, which are most, come first and name no symbol. */
void rebind_references(struct rebinder *rebinder, reference_chooser *choose, void *data)
{
	rebind_table(rebinder, DT_RELA, DT_RELASZ, dynamic_number(rebinder->object, DT_RELACOUNT),
		     choose, data);
	rebind_table(rebinder, DT_JMPREL, DT_PLTRELSZ, 0, choose, data);
}
