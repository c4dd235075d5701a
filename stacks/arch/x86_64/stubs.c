/* Decodes the PLT entries that ld, gold, lld and mold write for x86-64, and plain jumps. */
#include "stacks/symbols/stubs.h"

#include <string.h>

#include "arch/instruction.h"
#include "stacks/symbols/demangler.h"

#define PLT_ENTRY_SIZE 16
#define SHORT_PLT_ENTRY_SIZE 8
#define JUMP_THROUGH_SLOT "\xff\x25"
#define PUSH_32 0x68

static int32_t operand_at(const uint8_t *bytes)
{
	int32_t operand;
	memcpy(&operand, bytes, sizeof(operand));
	return operand;
}

static size_t landing_pad_size(const uint8_t *code)
{
	return memcmp(code, LANDING, strlen(LANDING)) == 0 ? strlen(LANDING) : 0;
}

static bool read_element(const struct elf_file *file, const Elf64_Shdr *section, size_t index,
			 void *element, size_t size)
{
	return section && index < section->sh_size / size &&
	       file_read_exactly(file->fd, element, size, section->sh_offset + index * size);
}

static bool follow_relocation(const struct elf_file *file, const Elf64_Rela *relocation,
			      struct plt_target *target)
{
	*target = (struct plt_target){ .resolver = { (uint64_t)relocation->r_addend } };
	if (ELF64_R_TYPE(relocation->r_info) == R_X86_64_IRELATIVE)
		return true;

	const Elf64_Shdr *symbols = elf_file_section_of_type(file, SHT_DYNSYM);
	Elf64_Sym symbol;
	if (!read_element(file, symbols, ELF64_R_SYM(relocation->r_info), &symbol, sizeof(symbol)))
		return false;
	const Elf64_Shdr *names = elf_file_section_at(file, symbols->sh_link);
	if (!names || !symbol.st_name || symbol.st_name >= names->sh_size)
		return false;
	size_t size = MIN(names->sh_size - symbol.st_name, MAX_NAME_LENGTH + 1);
	target->symbol = file_read_new(file->fd, size, names->sh_offset + symbol.st_name);
	return target->symbol != NULL;
}

static bool find_relocation(const struct elf_file *file, const char *section_name, uint64_t slot,
			    Elf64_Rela *relocation)
{
	g_auto(file_view) view = { 0 };
	elf_file_view_section(file, elf_file_section(file, section_name), &view);
	for (size_t at = 0; at + sizeof(*relocation) <= view.size; at += sizeof(*relocation)) {
		memcpy(relocation, view.bytes + at, sizeof(*relocation));
		if (relocation->r_offset == slot)
			return true;
	}
	return false;
}

static bool decode_entry(const struct elf_file *file, uint64_t start, size_t size,
			 Elf64_Rela *relocation)
{
	uint8_t code[PLT_ENTRY_SIZE];
	if (!elf_file_read(file, (struct file_address){ start }, code, size))
		return false;
	/* With branch tracking, the lazy half of an entry only pushes its relocation's number. */
	size_t pad = landing_pad_size(code);
	if (size == PLT_ENTRY_SIZE && pad && code[pad] == PUSH_32)
		return read_element(file, elf_file_section(file, ".rela.plt"),
				    (uint32_t)operand_at(code + pad + 1), relocation,
				    sizeof(*relocation));

	const uint8_t *jump = memmem(code, size - sizeof(int32_t), JUMP_THROUGH_SLOT, 2);
	if (!jump)
		return false;
	uint64_t slot = start + (uint64_t)(jump + 6 - code) + (uint64_t)operand_at(jump + 2);
	return find_relocation(file, ".rela.plt", slot, relocation) ||
	       find_relocation(file, ".rela.dyn", slot, relocation);
}

bool stub_find_plt_target(const struct elf_file *file, struct file_address address,
			  struct plt_target *target)
{
	static const char *const tables[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		const Elf64_Shdr *table = elf_file_section(file, tables[i]);
		uint64_t offset = table ? address.value - table->sh_addr : 0;
		if (!table || offset >= table->sh_size)
			continue;
		/* Not every linker states the size of an entry, so try both. */
		for (size_t size = SHORT_PLT_ENTRY_SIZE; size <= PLT_ENTRY_SIZE; size *= 2) {
			Elf64_Rela relocation;
			if (decode_entry(file, address.value - offset % size, size, &relocation))
				return follow_relocation(file, &relocation, target);
		}
	}
	return false;
}

static uint64_t jump_target(const struct elf_file *file, const Elf64_Sym *symbol)
{
	uint8_t code[16] = { 0 };
	if (!elf_file_read(file, (struct file_address){ symbol->st_value }, code,
			   MIN(symbol->st_size, sizeof(code))))
		return 0;
	size_t pad = landing_pad_size(code);
	struct instruction jump;
	if (!instruction_decode(code + pad, sizeof(code) - pad, &jump) ||
	    jump.kind != INSTRUCTION_JUMP)
		return 0;
	return symbol->st_value + pad + jump.size + jump.amount;
}

bool stub_find_entry_point(const struct elf_file *file, struct file_address function,
			   struct file_address *entry_point)
{
	const Elf64_Shdr *symbols = elf_file_section_of_type(file, SHT_DYNSYM);
	Elf64_Sym symbol;
	for (size_t i = 0; read_element(file, symbols, i, &symbol, sizeof(symbol)); i++) {
		if (jump_target(file, &symbol) == function.value) {
			entry_point->value = symbol.st_value;
			return true;
		}
	}
	return false;
}
