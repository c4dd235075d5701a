/* Finds Go's table and its inline trees in a file, and works out which layout they have. */
#include "arch/machine.h"
#include "stacks/target/image/elf_file.h"
#include "stacks/target/image/go_layout.h"

#define MAGIC_GO_1_2 0xfffffffb
#define MAGIC_GO_1_16 0xfffffffa
#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
/* Behind the magic: two zeros, the unit of instructions, and the size of a pointer. */
#define HEADER_MACHINE (SHORTEST_INSTRUCTION << 16 | sizeof(void *) << 24)

/* Parts of a record's last word. Up to Go 1.11 all of it is the number of funcdata. */
#define LAST_WORD_FLAGS 0xff00
#define LAST_WORD_FUNCDATA_COUNT 0xff000000

static const struct go_layout go_1_2 = { 8, 40, 0, false, 1, 2, 0, 0, 0, 0, 0 };
static const struct go_layout go_1_12 = { 8, 40, 24, false, 1, 2, 20, 12, 16, 0, 0 };
static const struct go_layout go_1_13 = { 8, 40, 24, false, 2, 4, 20, 12, 16, 0, 0 };
static const struct go_layout go_1_16 = { 8, 44, 24, true, 2, 3, 20, 12, 16, 0, 0 };
static const struct go_layout go_1_18 = { 4, 40, 24, true, 2, 3, 20, 12, 16, 0, 0 };
static const struct go_layout go_1_20 = { 4, 44, 24, true, 2, 3, 16, 4, 8, 36, 12 };

/* Words of the runtime's moduledata. It changes with no new magic: gofunc lies here in Go 1.18, in
 * 1.20 and in 1.27. */
enum { MODULE_TEXT = 22, MODULE_WORDS = 44 };
static const uint8_t module_gofunc[] = { 38, 40, 43 };

/* The section came with Go 1.13. */
static bool has_build_info(const struct elf_file *file)
{
	return elf_file_section(file, ".go.buildinfo") != NULL;
}

static bool is_from_go(const struct elf_file *file)
{
	return has_build_info(file) || elf_file_section(file, ".note.go.buildid");
}

static uint64_t header_word(const struct go_table *table, unsigned index)
{
	return go_read(table->bytes, table->size, index * sizeof(uint64_t), sizeof(uint64_t));
}

static bool holds_functions(const struct go_table *table)
{
	return table->functions < table->size &&
	       table->function_count <
		       (table->size - table->functions) / 2 / table->layout->address_size;
}

/* Up to Go 1.15, all offsets count from the table's start. The list of functions follows the
 * header, and the offset of the list of files follows that. */
static bool adopt_single_part(struct go_table *table, const struct elf_file *file)
{
	table->layout = &go_1_2;
	table->functions = 2 * sizeof(uint64_t);
	table->names_end = table->size;
	if (!holds_functions(table))
		return false;
	table->units = go_word_at(table, table->functions + (2 * table->function_count + 1) *
								    sizeof(uint64_t));
	if (go_table_last_words(table) & LAST_WORD_FUNCDATA_COUNT)
		table->layout = has_build_info(file) ? &go_1_13 : &go_1_12;
	return true;
}

/* From word @first on, the header says where each part starts. */
static bool adopt_parts(struct go_table *table, const struct go_layout *layout, unsigned first)
{
	table->layout = layout;
	table->names = header_word(table, first);
	table->names_end = table->units = header_word(table, first + 1);
	table->files = header_word(table, first + 2);
	table->values = header_word(table, first + 3);
	table->records = table->functions = header_word(table, first + 4);
	if (table->names >= table->units || table->units > table->files ||
	    table->files > table->values || table->values > table->functions ||
	    !holds_functions(table))
		return false;
	/* Go 1.17 brought the flags, with no new magic. */
	table->has_flags = layout != &go_1_16 || (go_table_last_words(table) & LAST_WORD_FLAGS);
	return true;
}

static bool adopt_header(struct go_table *table, const struct elf_file *file, size_t at)
{
	struct file_view view = table->view;
	if (go_read(view.bytes, view.size, at + sizeof(uint32_t), sizeof(uint32_t)) !=
	    HEADER_MACHINE)
		return false;
	*table =
		(struct go_table){ .view = view, .bytes = view.bytes + at, .size = view.size - at };
	table->function_count = header_word(table, 1);
	switch (go_word_at(table, 0)) {
	case MAGIC_GO_1_2:
		return adopt_single_part(table, file);
	case MAGIC_GO_1_16:
		return adopt_parts(table, &go_1_16, 3);
	case MAGIC_GO_1_18:
		return adopt_parts(table, &go_1_18, 4);
	case MAGIC_GO_1_20:
		return adopt_parts(table, &go_1_20, 4);
	default:
		return false;
	}
}

/* Takes the rest of the segment from @start on for the funcdata, if the trees check out there. */
static bool try_inline_trees(struct go_table *table, const struct elf_file *file, uint64_t start)
{
	const Elf64_Phdr *segment = elf_file_segment(file, (struct file_address){ start });
	if (!segment)
		return false;
	uint64_t skipped = start - segment->p_vaddr;
	if (file_view_map(&table->funcdata, file->fd, segment->p_offset + skipped,
			  segment->p_filesz - skipped) &&
	    go_table_check_inline_trees(table))
		return true;
	file_view_clear(&table->funcdata);
	return false;
}

/* The runtime's moduledata starts with the table's address, then that of its names. */
static bool read_module(const struct go_table *table, const struct elf_file *file,
			uint64_t table_address, uint64_t module[MODULE_WORDS])
{
	const size_t size = MODULE_WORDS * sizeof(*module);
	g_auto(file_view) data = { 0 };
	const Elf64_Shdr *section =
		elf_file_section(file, ".go.module") ?: elf_file_section(file, ".noptrdata");
	if (!elf_file_view_section(file, section, &data))
		return false;
	uint64_t start[] = { table_address, table_address + table->names };
	const uint8_t *found = memmem(data.bytes, data.size, start, sizeof(start));
	if (!found || (size_t)(data.bytes + data.size - found) < size)
		return false;
	memcpy(module, found, size);
	return true;
}

/* lld leaves the pointers of a position-independent file as zeros, for the loader to fill in. */
static bool read_relocated_module(const struct elf_file *file, uint64_t table_address,
				  uint64_t module[MODULE_WORDS])
{
	g_auto(file_view) view = { 0 };
	if (!elf_file_view_section(file, elf_file_section(file, ".rela.dyn"), &view))
		return false;
	uint64_t start = 0;
	Elf64_Rela entry;
	for (size_t at = 0; view.size - at >= sizeof(entry); at += sizeof(entry)) {
		memcpy(&entry, view.bytes + at, sizeof(entry));
		if (!start && (uint64_t)entry.r_addend == table_address)
			start = entry.r_offset;
		uint64_t word = (entry.r_offset - start) / sizeof(*module);
		if (start && word < MODULE_WORDS)
			module[word] = (uint64_t)entry.r_addend;
	}
	return start != 0;
}

/* Since Go 1.18, the module data say what the table's offsets count from. */
static bool place_by_module(struct go_table *table, const struct elf_file *file,
			    uint64_t table_address)
{
	uint64_t module[MODULE_WORDS] = { 0 };
	bool has_module = read_module(table, file, table_address, module) ||
			  read_relocated_module(file, table_address, module);
	table->text_start = has_module ? module[MODULE_TEXT] : header_word(table, 3);
	table->lacks_inline_trees = true;
	for (size_t i = 0; i < G_N_ELEMENTS(module_gofunc) && table->lacks_inline_trees; i++)
		table->lacks_inline_trees =
			!try_inline_trees(table, file, module[module_gofunc[i]]);
	return table->text_start != 0;
}

/* False where the linker has left the table's addresses as zeros, for the loader to fill in. */
static bool place_by_addresses(struct go_table *table, const struct elf_file *file)
{
	struct file_address tree = { go_table_any_inline_tree(table) };
	const Elf64_Phdr *segment = elf_file_segment(file, tree);
	table->funcdata_start = segment ? segment->p_vaddr : 0;
	table->lacks_inline_trees =
		tree.value && !(segment && table->layout->call_size &&
				try_inline_trees(table, file, segment->p_vaddr));
	return go_read(table->bytes, table->size, table->functions, sizeof(uint64_t)) != 0;
}

void go_table_free(struct go_table *table)
{
	if (!table)
		return;
	file_view_clear(&table->view);
	file_view_clear(&table->funcdata);
	g_free(table);
}

static bool has_in_a_name(const struct go_table *table, const char *part)
{
	return memmem(table->bytes + table->names, table->names_end - table->names, part,
		      strlen(part));
}

struct go_table *go_table_open(const struct elf_file *file)
{
	const Elf64_Shdr *section = elf_file_section(file, ".gopclntab")
					    ?: elf_file_section(file, ".data.rel.ro.gopclntab");
	/* A C linker merges the table into this section. */
	if (!section && is_from_go(file))
		section = elf_file_section(file, ".data.rel.ro");
	if (!section)
		return NULL;

	struct go_table *table = g_new0(struct go_table, 1);
	elf_file_view_section(file, section, &table->view);
	for (size_t at = 0; at < table->view.size; at += sizeof(uint64_t)) {
		if (!adopt_header(table, file, at))
			continue;
		bool is_placed = table->layout->address_size == sizeof(uint64_t)
					 ? place_by_addresses(table, file)
					 : place_by_module(table, file, section->sh_addr + at);
		/* As cgo names an exported function, and purego the entry of its callbacks. */
		table->has_callbacks =
			has_in_a_name(table, "_cgoexp_") || has_in_a_name(table, "callbackasm");
		if (is_placed && elf_file_is_unchanged(file))
			return table;
		break;
	}
	go_table_free(table);
	return NULL;
}

bool go_table_has_callbacks(const struct go_table *table)
{
	return table->has_callbacks;
}

const char *go_table_problem(const struct go_table *table, const struct elf_file *file)
{
	if (!table && is_from_go(file))
		return "its Go function table cannot be read, so stacks in it may be wrong.\n"
		       "Build it with Go 1.18 to 1.27, or update profd.";
	if (table && table->lacks_inline_trees)
		return "its Go inline trees have an unknown layout, so inlined calls are left "
		       "out.\n"
		       "Build it with Go 1.12 to 1.27, or update profd.";
	return NULL;
}
