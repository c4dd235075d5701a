/* Reads .gopclntab. Go's runtime/symtab.go defines the layout. Every read is checked when it is
 * made, because the file may change under the mapping. */
#include "collectors/image/go_table.h"

#include <string.h>

#include "collectors/image/elf_file.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

struct header {
	uint32_t magic;
	uint8_t zeros[2], instruction_unit, pointer_size;
	uint64_t function_count, file_count, text_start;
	/* Where each part starts in the table. */
	uint64_t names, units, files, values, functions;
};

/* Where a function's record keeps its fields. Its last four bytes hold the flags and the number
 * of funcdata; the offsets of the pcdata and then of the funcdata follow it. */
enum { RECORD_NAME = 4, RECORD_SP = 16, RECORD_FILE = 20, RECORD_LINE = 24 };
enum { RECORD_PCDATA_COUNT = 28, RECORD_UNIT = 32 };

struct layout {
	uint32_t record_size;
	uint32_t call_size, call_name, call_parent_pc;
	/* 0 where the table has none. */
	uint32_t record_start_line, call_start_line;
};

static const struct layout go_1_18 = { 40, 20, 12, 16, 0, 0 };
static const struct layout go_1_20 = { 44, 16, 4, 8, 36, 12 };

/* Words of the runtime's moduledata. It changes with no new magic: gofunc lies here in Go 1.18, in
 * 1.20 and in 1.27. */
enum { MODULE_TEXT = 22, MODULE_WORDS = 44 };
static const uint8_t module_gofunc[] = { 38, 40, 43 };

/* Inline trees are believed once this many inlined calls make sense in them, and none fails to. */
#define CHECKED_CALLS 16
#define MOST_CHECKED_FUNCTIONS 4096

struct go_table {
	struct file_view view;
	const uint8_t *bytes;
	size_t size;
	struct header header;
	const struct layout *layout;
	/* From the symbol go:func.* on, which holds the inline trees; empty if it was not found. */
	struct file_view funcdata;
	bool lacks_inline_trees;
};

static uint32_t read_word(const uint8_t *bytes, size_t size, uint64_t at)
{
	uint32_t word = 0;
	if (at < size && size - at >= sizeof(word))
		memcpy(&word, bytes + at, sizeof(word));
	return word;
}

static uint32_t word_at(const struct go_table *table, uint64_t at)
{
	return read_word(table->bytes, table->size, at);
}

static const char *text_at(const struct go_table *table, uint64_t at)
{
	return at < table->size ? (const char *)table->bytes + at : NULL;
}

static bool adopt_header(struct go_table *table, size_t at)
{
	struct header *header = &table->header;
	table->bytes = table->view.bytes + at;
	table->size = table->view.size - at;
	uint32_t magic = word_at(table, 0);
	if ((magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) || table->size < sizeof(*header))
		return false;
	memcpy(header, table->bytes, sizeof(*header));
	table->layout = magic == MAGIC_GO_1_18 ? &go_1_18 : &go_1_20;
	return header->instruction_unit == 1 && header->pointer_size == 8 &&
	       header->names < header->units && header->units <= header->files &&
	       header->files <= header->values && header->values <= header->functions &&
	       header->functions < table->size &&
	       header->function_count < (table->size - header->functions) / 8;
}

void go_table_free(struct go_table *table)
{
	if (!table)
		return;
	file_view_clear(&table->view);
	file_view_clear(&table->funcdata);
	g_free(table);
}

/* The list of functions holds pairs of a start and a record, and one more start for the end. */
static uint64_t function_start(const struct go_table *table, uint64_t index)
{
	return table->header.text_start + word_at(table, table->header.functions + 8 * index);
}

static bool function_at(const struct go_table *table, uint64_t index, struct go_function *function)
{
	uint64_t functions = table->header.functions;
	uint64_t record = functions + word_at(table, functions + 8 * index + 4);
	uint8_t flags = word_at(table, record + table->layout->record_size - 4) >> 8;
	*function = (struct go_function){
		.name = text_at(table, table->header.names + word_at(table, record + RECORD_NAME)),
		.start = { function_start(table, index) },
		.end = { function_start(table, index + 1) },
		.is_top_frame = flags & FLAG_TOP_FRAME,
		.switches_stack = flags & FLAG_WRITES_SP,
		.record = (uint32_t)record,
	};
	return function->name != NULL;
}

bool go_table_find(const struct go_table *table, struct file_address address,
		   struct go_function *function)
{
	uint64_t low = 0, high = table->header.function_count;
	if (address.value < function_start(table, low) ||
	    address.value >= function_start(table, high))
		return false;
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;
		if (function_start(table, middle) <= address.value)
			low = middle;
		else
			high = middle;
	}
	return function_at(table, low, function);
}

bool go_table_find_switch(const struct go_table *table, const char *name,
			  struct go_function *function)
{
	for (uint64_t i = 0; i < table->header.function_count; i++)
		if (function_at(table, i, function) && function->switches_stack &&
		    g_str_equal(function->name, name))
			return true;
	return false;
}

/* 0 past the table's end, which ends every list of values. */
static uint32_t read_varint(const struct go_table *table, uint64_t *at)
{
	uint32_t value = 0;
	for (unsigned shift = 0; shift < 32 && *at < table->size; shift += 7) {
		uint8_t byte = table->bytes[(*at)++];
		value |= (uint32_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	return 0;
}

/* Follows the list of values that the record's @field points to. -1 where it has none. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
			uint64_t field, struct file_address address, struct file_address *until)
{
	uint32_t list = word_at(table, function->record + field);
	uint64_t at = table->header.values + list;
	uint64_t pc = function->start.value;
	uint32_t value = UINT32_MAX;
	while (list) {
		uint32_t zigzag = read_varint(table, &at);
		if (!zigzag && pc != function->start.value)
			break;
		uint32_t length = read_varint(table, &at);
		if (!length)
			break;
		value += (zigzag >> 1) ^ -(zigzag & 1);
		pc += length;
		if (address.value < pc) {
			if (until)
				until->value = pc;
			return (int32_t)value;
		}
	}
	return -1;
}

bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
			 struct file_address address, uint32_t *size, struct file_address *until)
{
	int32_t value = value_at(table, function, RECORD_SP, address, until);
	*size = (uint32_t)value;
	return value >= 0;
}

static struct go_line line_at(const struct go_table *table, const struct go_function *function,
			      struct file_address address, const char *name, uint32_t start_line)
{
	int32_t file = value_at(table, function, RECORD_FILE, address, NULL);
	int32_t line = value_at(table, function, RECORD_LINE, address, NULL);
	if (file < 0 || line < 0)
		return (struct go_line){ .function = name, .start_line = start_line };
	uint64_t index = (uint64_t)word_at(table, function->record + RECORD_UNIT) + (uint32_t)file;
	uint64_t path = table->header.files + word_at(table, table->header.units + 4 * index);
	return (struct go_line){ name, text_at(table, path), (uint32_t)line, start_line };
}

/* Which call of the function's inline tree holds @address; -1 for the function's own code. */
static int32_t inline_index_at(const struct go_table *table, const struct go_function *function,
			       struct file_address address, struct file_address *until)
{
	uint64_t pcdata = table->layout->record_size;
	uint64_t pcdata_count = word_at(table, function->record + RECORD_PCDATA_COUNT);
	uint32_t funcdata_count = word_at(table, function->record + pcdata - 4) >> 24;
	if (pcdata_count <= PCDATA_INLINE_INDEX || funcdata_count <= FUNCDATA_INLINE_TREE)
		return -1;
	return value_at(table, function, pcdata + sizeof(uint32_t) * PCDATA_INLINE_INDEX, address,
			until);
}

struct inlined_call {
	const char *name;
	uint32_t start_line;
	/* An instruction that has the line of the call. */
	struct file_address site;
};

/* False where the funcdata hold no such call. */
static bool read_call(const struct go_table *table, const struct go_function *function,
		      int32_t index, struct inlined_call *call)
{
	const struct layout *layout = table->layout;
	const struct file_view *trees = &table->funcdata;
	uint64_t pcdata_count = word_at(table, function->record + RECORD_PCDATA_COUNT);
	uint64_t at = word_at(table, function->record + layout->record_size +
					     4 * (pcdata_count + FUNCDATA_INLINE_TREE));
	at += (uint64_t)index * layout->call_size;
	if (at + layout->call_size > trees->size)
		return false;
	uint64_t name =
		table->header.names + read_word(trees->bytes, trees->size, at + layout->call_name);
	*call = (struct inlined_call){
		.name = text_at(table, name),
		.site = { function->start.value +
			  read_word(trees->bytes, trees->size, at + layout->call_parent_pc) },
	};
	if (layout->call_start_line)
		call->start_line =
			read_word(trees->bytes, trees->size, at + layout->call_start_line);
	/* A name follows the end of another, and a tree lists each call after its parent. */
	return name < table->header.units &&
	       (name == table->header.names || !table->bytes[name - 1]) &&
	       call->site.value < function->end.value &&
	       inline_index_at(table, function, call->site, NULL) < index;
}

size_t go_table_lines(const struct go_table *table, const struct go_function *function,
		      struct file_address address, struct go_line *lines, size_t capacity)
{
	uint32_t field = table->layout->record_start_line;
	uint32_t start_line = field ? word_at(table, function->record + field) : 0;
	size_t count = 0;
	for (int32_t index; (index = inline_index_at(table, function, address, NULL)) >= 0;) {
		struct inlined_call call;
		if (count + 1 == capacity || !read_call(table, function, index, &call)) {
			count = MIN(count, capacity - 2);
			lines[count] = (struct go_line){ 0 };
			lines[count + 1] =
				(struct go_line){ function->name, .start_line = start_line };
			return count + 2;
		}
		lines[count++] = line_at(table, function, address, call.name, call.start_line);
		address = call.site;
	}
	lines[count] = line_at(table, function, address, function->name, start_line);
	return count + 1;
}

/* Tries the first inlined call of some functions. Zeros would pass for calls of the first function
 * of all, so the names must differ too. */
static bool inline_trees_make_sense(const struct go_table *table)
{
	unsigned checked = 0;
	const char *last_name = NULL;
	uint64_t count = MIN(table->header.function_count, MOST_CHECKED_FUNCTIONS);
	for (uint64_t i = 0; i < count && checked < CHECKED_CALLS; i++) {
		struct go_function function;
		if (!function_at(table, i, &function))
			return false;
		struct file_address next = function.start;
		int32_t index = inline_index_at(table, &function, function.start, &next);
		if (index < 0)
			index = inline_index_at(table, &function, next, NULL);
		struct inlined_call call;
		if (index < 0)
			continue;
		if (!read_call(table, &function, index, &call))
			return false;
		checked += call.name != last_name;
		last_name = call.name;
	}
	return checked != 1;
}

static bool find_inline_trees(struct go_table *table, const struct elf_file *file,
			      const uint64_t module[MODULE_WORDS])
{
	for (size_t i = 0; i < G_N_ELEMENTS(module_gofunc); i++) {
		struct file_address gofunc = { module[module_gofunc[i]] };
		const Elf64_Phdr *segment = elf_file_segment(file, gofunc);
		if (!segment)
			continue;
		uint64_t skipped = gofunc.value - segment->p_vaddr;
		if (file_view_map(&table->funcdata, file->fd, segment->p_offset + skipped,
				  segment->p_filesz - skipped) &&
		    inline_trees_make_sense(table))
			return true;
		file_view_clear(&table->funcdata);
	}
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
	uint64_t start[] = { table_address, table_address + table->header.names };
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

static bool is_from_go(const struct elf_file *file)
{
	return elf_file_section(file, ".go.buildinfo") != NULL;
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
		if (!adopt_header(table, at))
			continue;
		uint64_t module[MODULE_WORDS] = { 0 };
		if (read_module(table, file, section->sh_addr + at, module) ||
		    read_relocated_module(file, section->sh_addr + at, module))
			table->header.text_start = module[MODULE_TEXT];
		table->lacks_inline_trees = !find_inline_trees(table, file, module);
		if (table->header.text_start && elf_file_is_unchanged(file))
			return table;
		break;
	}
	go_table_free(table);
	return NULL;
}

const char *go_table_problem(const struct go_table *table, const struct elf_file *file)
{
	if (!table && is_from_go(file))
		return "its Go function table cannot be read, so stacks in it may be wrong.\n"
		       "Build it with Go 1.18 to 1.27, or update profd.";
	if (table && table->lacks_inline_trees)
		return "its Go module data have an unknown layout, so inlined calls are left out.\n"
		       "Build it with Go 1.18 to 1.27, or update profd.";
	return NULL;
}
