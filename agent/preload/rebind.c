/* Writes to an object's symbol table and to its relocated words, and leaves each page as protected
 * as it was. */
#include "agent/preload/rebind.h"

#include <linux/futex.h>
#include <sys/mman.h>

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

/* The kernel adds 0 to the word, and fails where a store would fault. */
static bool is_writable(uintptr_t address)
{
	static const uint32_t unused;
	return system_call(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0,
			   address & -sizeof(unused),
			   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

static bool make_writable(struct rebinder *rebinder, uintptr_t address)
{
	if (rebinder->start <= address && address < rebinder->end)
		return true;
	struct pages pages = pages_around(rebinder->info, address);
	if (rebinder->asks_kernel ? is_writable(address) : pages.protection & PROT_WRITE)
		return true;
	/* The program has protected it, and may rely on the fault. */
	if (pages.protection & PROT_WRITE)
		return false;
	if (rebinder->asks_kernel && pages.end) {
		pages.start = address & -system_page_size();
		pages.end = pages.start + system_page_size();
	}
	rebinder_finish(rebinder);
	if (!pages.end || system_call(SYS_mprotect, pages.start, pages.end - pages.start,
				      pages.protection | PROT_WRITE) != 0)
		return false;
	rebinder->start = pages.start;
	rebinder->end = pages.end;
	rebinder->protection = pages.protection;
	return true;
}

bool rebinder_open(struct rebinder *rebinder, const void *address)
{
	bool is_open = (rebinder->asks_kernel || !rebinder->has_failed) &&
		       make_writable(rebinder, (uintptr_t)address);
	rebinder->has_failed |= !is_open;
	return is_open;
}

/* Another thread may be reading the word, and can use either value. */
void rebind_word(struct rebinder *rebinder, void **word, void *present, void *fresh)
{
	if (rebinder_open(rebinder, word))
		__atomic_compare_exchange_n(word, &present, fresh, false, __ATOMIC_SEQ_CST,
					    __ATOMIC_SEQ_CST);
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
		rebind_word(definition->rebinder, (void **)&symbol->st_value,
			    (void *)(definition->real - base),
			    (void *)(definition->wrapper - base));
}

/* One function may have several versions. */
void rebind_definition(struct rebinder *rebinder, const char *name, void *real, void *wrapper)
{
	lookup_versions(rebinder->object, name, redefine,
			&(struct definition){ rebinder, (uintptr_t)real, (uintptr_t)wrapper });
}

static void visit_table(const struct link_map *object, ElfW(Sxword) table, ElfW(Sxword) size,
			size_t first, reference_visitor *visit, void *data)
{
	const ElfW(Rela) *relocations = lookup_table(object, table);
	const ElfW(Sym) *symbols = lookup_table(object, DT_SYMTAB);
	const char *strings = lookup_table(object, DT_STRTAB);
	size_t count = relocations ? dynamic_number(object, size) / sizeof(*relocations) : 0;
	for (size_t i = first; i < count; i++) {
		const ElfW(Rela) *each = &relocations[i];
		const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(each->r_info)];
		void **word = (void **)(object->l_addr + each->r_offset);
		enum abi_reference kind = abi_reference_of(ELF64_R_TYPE(each->r_info));
		if (!kind || each->r_addend || (uintptr_t)word % sizeof(*word))
			continue;
		visit(&(struct reference){ word, strings + symbol->st_name, kind, symbol - symbols,
					   i },
		      data);
	}
}

/* The relative relocations, which are most, come first and name no symbol. */
void rebind_visit_references(const struct link_map *object, reference_visitor *visit, void *data)
{
	visit_table(object, DT_RELA, DT_RELASZ, dynamic_number(object, DT_RELACOUNT), visit, data);
	visit_table(object, DT_JMPREL, DT_PLTRELSZ, 0, visit, data);
}

struct choice {
	struct rebinder *rebinder;
	reference_chooser *choose;
	void *data;
};

static void rebind_reference(const struct reference *reference, void *data)
{
	const struct choice *choice = data;
	void *present = *reference->word;
	void *chosen = choice->choose(reference->name, present, choice->data);
	if (chosen != present)
		rebind_word(choice->rebinder, reference->word, present, chosen);
}

void rebind_references(struct rebinder *rebinder, reference_chooser *choose, void *data)
{
	rebind_visit_references(rebinder->object, rebind_reference,
				&(struct choice){ rebinder, choose, data });
}
