/* Reads the dynamic symbols, and then each function's instructions from first to last. */
#include "collectors/inject/function_set.h"

#include <string.h>

#include "stacks/arch/disassembly.h"
#include "stacks/target/image/elf_file.h"
#include "stacks/target/image/image_source.h"

struct search {
	struct image *image;
	/* Both of the image's struct range. */
	GHashTable *found;
	GPtrArray *unread;
};

static const struct range *function_at(struct image *image, uint64_t address)
{
	return image_unwind_entry(image, (struct file_address){ address });
}

static void add(struct search *search, uint64_t address)
{
	void *function = (void *)function_at(search->image, address);
	if (function && g_hash_table_add(search->found, function))
		g_ptr_array_add(search->unread, function);
}

/* A lookup by name would find only one version of each. */
static void add_exports(struct search *search, const char *names)
{
	g_auto(GStrv) list = g_strsplit(names, " ", -1);
	g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
	for (char **name = list; *name; name++)
		g_hash_table_add(wanted, *name);
	const struct elf_file *file = image_file(search->image);
	const Elf64_Shdr *table = elf_file_section_of_type(file, SHT_DYNSYM);
	g_auto(file_view) symbols = { 0 }, strings = { 0 };
	if (!elf_file_view_section(file, table, &symbols) ||
	    !elf_file_view_section(file, elf_file_section_at(file, table->sh_link), &strings))
		return;
	Elf64_Sym symbol;
	for (size_t at = 0; at + sizeof(symbol) <= symbols.size; at += sizeof(symbol)) {
		memcpy(&symbol, symbols.bytes + at, sizeof(symbol));
		if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= strings.size)
			continue;
		char name[64] = "";
		memcpy(name, strings.bytes + symbol.st_name,
		       MIN(sizeof(name) - 1, strings.size - symbol.st_name));
		if (g_hash_table_contains(wanted, name))
			add(search, symbol.st_value);
	}
}

static struct instruction_outline outline_at(struct image *image, uint64_t address)
{
	size_t available;
	const uint8_t *code = image_code(image, (struct file_address){ address }, &available);
	return code ? instruction_outline(code, available, address)
		    : (struct instruction_outline){ 0 };
}

static void add_targets(struct search *search, const struct range *function, enum reach reach)
{
	for (uint64_t at = function->start; at - function->start < function->size;) {
		struct instruction_outline each = outline_at(search->image, at);
		if (each.target && (!each.is_call || reach == BY_JUMPS_AND_CALLS))
			add(search, each.target);
		at += each.size ?: 1;
	}
}

GHashTable *function_set_new(struct image *image, const char *names, enum reach reach)
{
	g_autoptr(GPtrArray) unread = g_ptr_array_new();
	struct search search = { image, g_hash_table_new(NULL, NULL), unread };
	add_exports(&search, names);
	while (unread->len)
		add_targets(&search, g_ptr_array_steal_index(unread, unread->len - 1), reach);
	return search.found;
}

bool function_set_has(GHashTable *set, const struct frame *frame)
{
	return g_hash_table_contains(set, function_at(frame->image, frame->offset));
}

bool function_is_leaf(const struct frame *frame)
{
	const struct range *function = function_at(frame->image, frame->offset);
	if (!function)
		return false;
	for (uint64_t at = function->start; at - function->start < function->size;) {
		struct instruction_outline each = outline_at(frame->image, at);
		if (!each.size || each.is_call)
			return false;
		at += each.size;
	}
	return true;
}
