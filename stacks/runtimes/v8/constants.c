/* Reads V8's constants for debuggers from a file that may lie. */
#include "stacks/runtimes/v8/constants.h"

#include <string.h>

#define PREFIX "v8dbg_"
#define MOST_CONSTANTS 4096
#define LONGEST_NAME 160

struct constant {
	char *name;
	struct file_address address;
};

struct v8_constants {
	struct elf_file *file;
	/* Of struct constant. Few are asked for, so a value is only read then. */
	GArray *all;
};

struct v8_constants *v8_constants_read(const struct elf_file *file)
{
	struct v8_constants *constants = g_new(struct v8_constants, 1);
	constants->file = elf_file_ref((struct elf_file *)file);
	constants->all = g_array_new(false, false, sizeof(struct constant));

	const Elf64_Shdr *table = elf_file_section_of_type(file, SHT_DYNSYM);
	g_auto(file_view) symbols = { 0 }, names = { 0 };
	if (!elf_file_view_section(file, table, &symbols) ||
	    !elf_file_view_section(file, elf_file_section_at(file, table->sh_link), &names))
		return constants;
	Elf64_Sym symbol;
	for (size_t at = 0;
	     at + sizeof(symbol) <= symbols.size && constants->all->len < MOST_CONSTANTS;
	     at += sizeof(symbol)) {
		memcpy(&symbol, symbols.bytes + at, sizeof(symbol));
		size_t start = symbol.st_name + strlen(PREFIX);
		if (symbol.st_size != sizeof(int32_t) || symbol.st_shndx == SHN_UNDEF ||
		    start >= names.size ||
		    memcmp(names.bytes + symbol.st_name, PREFIX, strlen(PREFIX)) != 0)
			continue;
		struct constant constant = { g_strndup((const char *)names.bytes + start,
						       MIN(names.size - start, LONGEST_NAME)),
					     { symbol.st_value } };
		g_array_append_val(constants->all, constant);
	}
	return constants;
}

void v8_constants_free(struct v8_constants *constants)
{
	for (guint i = 0; i < constants->all->len; i++)
		g_free(g_array_index(constants->all, struct constant, i).name);
	g_array_unref(constants->all);
	elf_file_unref(constants->file);
	g_free(constants);
}

int32_t v8_constant(const struct v8_constants *constants, const char *name, int32_t otherwise)
{
	size_t size = strlen(name) + !g_str_has_suffix(name, "__");
	for (guint i = 0; i < constants->all->len; i++) {
		const struct constant *constant =
			&g_array_index(constants->all, struct constant, i);
		if (strncmp(constant->name, name, size) != 0)
			continue;
		/* A zero has no bytes in the file. */
		int32_t value;
		return elf_file_read(constants->file, constant->address, &value, sizeof(value))
			       ? value
			       : 0;
	}
	return otherwise;
}
