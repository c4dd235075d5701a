/* The loader's lookup, and a plain search, in a file that may lie. */
#include "stacks/target/image/elf_symbols.h"

#include <string.h>

#define LONGEST_CHAIN 64
#define LONGEST_NAME 64

static bool read_from(const struct elf_file *file, const Elf64_Shdr *section, uint64_t offset,
		      void *to, size_t size)
{
	return section && offset < section->sh_size && size <= section->sh_size - offset &&
	       file_read_exactly(file->fd, to, size, section->sh_offset + offset);
}

static bool read_if_named(const struct elf_file *file, const Elf64_Shdr *table, uint64_t index,
			  const char *name, Elf64_Sym *symbol)
{
	char found[LONGEST_NAME];
	size_t size = strlen(name) + 1;
	g_assert(size <= sizeof(found));
	return read_from(file, table, index * sizeof(*symbol), symbol, sizeof(*symbol)) &&
	       symbol->st_shndx != SHN_UNDEF &&
	       read_from(file, elf_file_section_at(file, table->sh_link), symbol->st_name, found,
			 size) &&
	       memcmp(found, name, size) == 0;
}

bool elf_file_find_export(const struct elf_file *file, const char *name, Elf64_Sym *symbol)
{
	const Elf64_Shdr *hashes = elf_file_section_of_type(file, SHT_GNU_HASH);
	struct {
		uint32_t buckets, first_symbol, filter_words, filter_shift;
	} header;
	if (!read_from(file, hashes, 0, &header, sizeof(header)) || !header.buckets)
		return false;
	uint32_t hash = 5381, index;
	for (const char *at = name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	uint64_t buckets = sizeof(header) + header.filter_words * sizeof(uint64_t);
	if (!read_from(file, hashes, buckets + hash % header.buckets * sizeof(index), &index,
		       sizeof(index)) ||
	    index < header.first_symbol)
		return false;

	uint32_t chain[LONGEST_CHAIN];
	uint64_t start =
		buckets + ((uint64_t)header.buckets + index - header.first_symbol) * sizeof(*chain);
	size_t size = MIN(sizeof(chain), hashes->sh_size - start);
	if (!read_from(file, hashes, start, chain, size))
		return false;
	/* The lowest bit marks the last of a chain. */
	for (size_t i = 0; i < size / sizeof(*chain) && !(i && chain[i - 1] & 1); i++)
		if ((chain[i] | 1) == (hash | 1) &&
		    read_if_named(file, elf_file_section_at(file, hashes->sh_link), index + i, name,
				  symbol))
			return true;
	return false;
}

static bool search_table(const struct elf_file *file, uint32_t type, const char *name,
			 Elf64_Sym *symbol)
{
	const Elf64_Shdr *table = elf_file_section_of_type(file, type);
	g_auto(file_view) symbols = { 0 }, names = { 0 };
	if (!elf_file_view_section(file, table, &symbols) ||
	    !elf_file_view_section(file, elf_file_section_at(file, table->sh_link), &names))
		return false;
	size_t size = strlen(name) + 1;
	for (size_t at = 0; at + sizeof(*symbol) <= symbols.size; at += sizeof(*symbol)) {
		memcpy(symbol, symbols.bytes + at, sizeof(*symbol));
		if (symbol->st_shndx != SHN_UNDEF && symbol->st_name + size <= names.size &&
		    memcmp(names.bytes + symbol->st_name, name, size) == 0)
			return true;
	}
	return false;
}

bool elf_file_find_symbol(const struct elf_file *file, const char *name, Elf64_Sym *symbol)
{
	return elf_file_find_export(file, name, symbol) ||
	       search_table(file, SHT_DYNSYM, name, symbol) ||
	       search_table(file, SHT_SYMTAB, name, symbol);
}
