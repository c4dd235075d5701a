/* Builds a small ELF file in memory from chosen debug sections of another. */
#include "stacks/target/image/dwarf_sections.h"

#include <libdeflate.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

#define MAX_SECTIONS 16
/* A copy needs no descriptor and cannot change; a mapping costs only what is read. */
#define MAX_COPIED_SIZE (256 << 10)
#define MAX_INFLATED_SIZE (2ULL << 30)

struct dwarf_sections {
	struct file_view memory;
	/* NULL where all was copied. */
	struct elf_file *mapped_file;
	Elf *elf;
	Dwarf *dwarf;
};

/* The start of the file in memory. Section 0 is empty and section 1 holds the names. */
struct headers {
	Elf64_Ehdr file;
	Elf64_Shdr sections[2 + MAX_SECTIONS];
	char names[2 + MAX_SECTIONS][32];
};

struct source {
	uint64_t offset, stored_size, size;
	/* An ELFCOMPRESS_ value, or 0. */
	uint32_t compression;
	/* NULL where the bytes come from the file. */
	const void *given;
};

static struct source find_source(const struct elf_file *file, const char *suffix)
{
	const Elf64_Shdr *section = elf_file_debug_section(file, suffix);
	if (!section)
		return (struct source){ 0 };
	struct source source = { .offset = section->sh_offset,
				 .stored_size = section->sh_size,
				 .size = section->sh_size };
	bool is_older_form = g_str_has_prefix(file->section_names + section->sh_name, ".z");
	if (!is_older_form && !(section->sh_flags & SHF_COMPRESSED))
		return source;

	union {
		Elf64_Chdr current;
		struct __attribute__((packed)) {
			char magic[4];
			uint64_t big_endian_size;
		} older;
	} header = { 0 };
	size_t header_size = is_older_form ? sizeof(header.older) : sizeof(header.current);
	if (section->sh_size <= header_size ||
	    !file_read_exactly(file->fd, &header, header_size, section->sh_offset))
		return (struct source){ 0 };
	source.offset += header_size;
	source.stored_size -= header_size;
	source.compression = is_older_form ? ELFCOMPRESS_ZLIB : header.current.ch_type;
	source.size = is_older_form ? GUINT64_FROM_BE(header.older.big_endian_size)
				    : header.current.ch_size;
	return source.compression && source.size <= MAX_INFLATED_SIZE ? source
								      : (struct source){ 0 };
}

static bool inflate_source(const struct elf_file *file, const struct source *source, uint8_t *to)
{
	g_auto(file_view) stored = { 0 };
	if (!file_view_map(&stored, file->fd, source->offset, source->stored_size))
		return false;
	if (source->compression == ELFCOMPRESS_ZSTD)
		return ZSTD_decompress(to, source->size, stored.bytes, stored.size) == source->size;

	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool done =
		inflater && libdeflate_zlib_decompress(inflater, stored.bytes, stored.size, to,
						       source->size, NULL) == LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(inflater);
	return done;
}

static bool load_source(struct dwarf_sections *sections, struct elf_file *file,
			const struct source *source, size_t position)
{
	uint8_t *to = sections->memory.bytes + position;
	if (source->given)
		return memcpy(to, source->given, source->size) != NULL;
	if (source->compression)
		return inflate_source(file, source, to);
	if (source->size <= MAX_COPIED_SIZE)
		return file_read_exactly(file->fd, to, source->size, source->offset);
	if (!sections->mapped_file)
		sections->mapped_file = elf_file_ref(file);
	return file_view_place(&sections->memory, position, file->fd, source->offset, source->size);
}

static void describe_section(struct headers *headers, size_t index, const char *suffix,
			     size_t position, size_t size)
{
	snprintf(headers->names[index], sizeof(headers->names[index]), ".debug_%s", suffix);
	headers->sections[index] = (Elf64_Shdr){ .sh_name = index * sizeof(headers->names[index]),
						 .sh_type = SHT_PROGBITS,
						 .sh_offset = position,
						 .sh_size = size };
}

static void describe_file(struct headers *headers, uint16_t machine, size_t count)
{
	headers->file = (Elf64_Ehdr){ .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
						   ELFDATA2LSB, EV_CURRENT },
				      .e_type = ET_DYN,
				      .e_machine = machine,
				      .e_version = EV_CURRENT,
				      .e_shoff = offsetof(struct headers, sections),
				      .e_ehsize = sizeof(Elf64_Ehdr),
				      .e_shentsize = sizeof(Elf64_Shdr),
				      .e_shnum = 2 + count,
				      .e_shstrndx = 1 };
	headers->sections[1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					     .sh_offset = offsetof(struct headers, names),
					     .sh_size = sizeof(headers->names) };
}

struct dwarf_sections *dwarf_sections_open(struct elf_file *file, const char *const *suffixes,
					   const struct given_section *given)
{
	if (!elf_file_debug_section(file, suffixes[0]))
		return NULL;

	struct headers headers = { 0 };
	struct source sources[MAX_SECTIONS];
	size_t page = (size_t)getpagesize();
	size_t count = 0, end = sizeof(headers);
	for (; suffixes[count]; count++) {
		g_assert(count < MAX_SECTIONS);
		sources[count] = find_source(file, suffixes[count]);
		if (!sources[count].size && given && g_str_equal(given->suffix, suffixes[count]))
			sources[count] =
				(struct source){ .size = given->size, .given = given->bytes };
		/* A page of zeros parts each section from the next, and ends a runaway string. */
		size_t position = (end / page + 2) * page + sources[count].offset % page;
		describe_section(&headers, 2 + count, suffixes[count], position,
				 sources[count].size);
		end = position + sources[count].size;
	}
	describe_file(&headers, file->header.e_machine, count);

	g_autoptr(dwarf_sections) sections = g_new0(struct dwarf_sections, 1);
	if (!file_view_reserve(&sections->memory, end))
		return NULL;
	memcpy(sections->memory.bytes, &headers, sizeof(headers));
	for (size_t i = 0; i < count; i++)
		if (!load_source(sections, file, &sources[i], headers.sections[2 + i].sh_offset))
			return NULL;
	sections->elf = elf_memory((char *)sections->memory.bytes, end);
	if (!sections->elf || !elf_file_is_unchanged(file))
		return NULL;
	sections->dwarf = dwarf_begin_elf(sections->elf, DWARF_C_READ, NULL);
	return g_steal_pointer(&sections);
}

struct dwarf_sections *dwarf_sections_borrow(const struct given_section *given, size_t count)
{
	g_assert(count <= MAX_SECTIONS);
	struct headers headers = { 0 };
	for (size_t i = 0; i < count; i++)
		describe_section(&headers, 2 + i, given[i].suffix, 0, 0);
	describe_file(&headers, EM_NONE, count);
	g_autoptr(dwarf_sections) sections = g_new0(struct dwarf_sections, 1);
	if (!file_view_reserve(&sections->memory, sizeof(headers)))
		return NULL;
	memcpy(sections->memory.bytes, &headers, sizeof(headers));
	sections->elf = elf_memory((char *)sections->memory.bytes, sizeof(headers));
	/* libelf lets its caller set a section's data, and does not free that. */
	for (size_t i = 0; i < count; i++) {
		Elf_Data *data = dwarf_sections_data(sections, i);
		if (!data)
			return NULL;
		data->d_buf = (void *)given[i].bytes;
		data->d_size = given[i].size;
	}
	sections->dwarf = dwarf_begin_elf(sections->elf, DWARF_C_READ, NULL);
	return g_steal_pointer(&sections);
}

void dwarf_sections_free(struct dwarf_sections *sections)
{
	if (!sections)
		return;
	dwarf_end(sections->dwarf);
	elf_end(sections->elf);
	file_view_clear(&sections->memory);
	elf_file_unref(sections->mapped_file);
	g_free(sections);
}

Dwarf *dwarf_sections_handle(const struct dwarf_sections *sections)
{
	return sections->dwarf;
}

Elf_Data *dwarf_sections_data(const struct dwarf_sections *sections, size_t index)
{
	return elf_getdata(elf_getscn(sections->elf, 2 + index), NULL);
}

bool dwarf_sections_are_unchanged(const struct dwarf_sections *sections)
{
	return !sections->mapped_file || elf_file_is_unchanged(sections->mapped_file);
}
