/* Reads the range of each FDE. libdw splits a section into entries, but leaves them encoded. */
#include "stacks/target/image/unwind_entries.h"

#include <dwarf.h>
#include <string.h>

#include "stacks/target/image/dwarf_sections.h"

#define FORMAT_BITS 0x0f

struct frame_section {
	const struct elf_file *file;
	Elf_Data *data;
	uint64_t address;
	bool is_eh_frame;
};

/* 0 for a format that no linker writes here. */
static size_t encoded_size(uint8_t encoding)
{
	switch (encoding & FORMAT_BITS & ~DW_EH_PE_signed) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
		return 8;
	case DW_EH_PE_udata4:
		return 4;
	default:
		return 0;
	}
}

static uint64_t read_encoded(const uint8_t *bytes, uint8_t encoding)
{
	uint64_t value = 0;
	memcpy(&value, bytes, encoded_size(encoding));
	bool is_negative = (encoding & FORMAT_BITS) == DW_EH_PE_sdata4 && value >> 31;
	return is_negative ? value | ~(uint64_t)UINT32_MAX : value;
}

static uint8_t address_encoding(const Dwarf_CIE *cie)
{
	size_t at = 0;
	for (const char *letter = cie->augmentation; *letter; letter++) {
		if (!cie->augmentation_data || at >= cie->augmentation_data_size)
			break;
		if (*letter == 'R')
			return cie->augmentation_data[at];
		if (*letter == 'P')
			at += 1 + encoded_size(cie->augmentation_data[at]);
		else if (*letter == 'L')
			at++;
	}
	return DW_EH_PE_absptr;
}

static int read_entry(const struct frame_section *section, Dwarf_Off offset, Dwarf_Off *next,
		      Dwarf_CFI_Entry *entry)
{
	return dwarf_next_cfi(section->file->header.e_ident, section->data, section->is_eh_frame,
			      offset, next, entry);
}

static void add_range(const struct frame_section *section, const Dwarf_FDE *fde, uint8_t encoding,
		      struct range_index *index)
{
	size_t size = encoded_size(encoding);
	if (!size || fde->end < fde->start + 2 * size)
		return;
	uint64_t start = read_encoded(fde->start, encoding);
	if ((encoding & ~FORMAT_BITS) == DW_EH_PE_pcrel)
		start +=
			section->address + (uint64_t)(fde->start - (uint8_t *)section->data->d_buf);
	/* The linker leaves the entry of a discarded function at 0. */
	if (start)
		range_index_add(index, start, start + read_encoded(fde->start + size, encoding),
				(uint32_t)MIN(fde->end - fde->start, UINT32_MAX));
}

static void add_entries(const struct frame_section *section, struct range_index *index)
{
	Dwarf_Off known_cie = UINT64_MAX, next, unused;
	uint8_t encoding = DW_EH_PE_omit;
	Dwarf_CFI_Entry entry, cie;
	for (Dwarf_Off at = 0; read_entry(section, at, &next, &entry) == 0 && next > at;
	     at = next) {
		if (dwarf_cfi_cie_p(&entry))
			continue;
		if (entry.fde.CIE_pointer != known_cie) {
			known_cie = entry.fde.CIE_pointer;
			bool is_cie = known_cie < section->data->d_size &&
				      read_entry(section, known_cie, &unused, &cie) == 0 &&
				      dwarf_cfi_cie_p(&cie);
			encoding = is_cie ? address_encoding(&cie.cie) : DW_EH_PE_omit;
		}
		add_range(section, &entry.fde, encoding, index);
	}
}

void unwind_entries_read(struct elf_file *file, struct range_index *index)
{
	const Elf64_Shdr *eh_frame = elf_file_section(file, ".eh_frame");
	g_auto(file_view) view = { 0 };
	if (elf_file_view_section(file, eh_frame, &view)) {
		Elf_Data data = { .d_buf = view.bytes, .d_size = view.size };
		add_entries(&(struct frame_section){ file, &data, eh_frame->sh_addr, true }, index);
	}

	g_autoptr(dwarf_sections) debug_frame =
		dwarf_sections_open(file, (const char *const[]){ "frame", NULL }, NULL);
	Elf_Data *data = debug_frame ? dwarf_sections_data(debug_frame, 0) : NULL;
	if (data)
		add_entries(&(struct frame_section){ file, data, 0, false }, index);
	if (!elf_file_is_unchanged(file))
		range_index_clear(index);
	range_index_sort(index);
}
