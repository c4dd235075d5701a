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
};

static const struct layout go_1_18 = { 40, 20, 12, 16 };
static const struct layout go_1_20 = { 44, 16, 4, 8 };

struct go_table {
	struct file_view view;
	const uint8_t *bytes;
	size_t size;
	struct header header;
	const struct layout *layout;
	/* From the symbol go:func.* on, which holds the inline trees; empty if it was not found. */
	struct file_view funcdata;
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

/* The runtime's moduledata starts with the table's address, then that of its names. Returns the
 * position of its words in @data, or -1. */
static ssize_t find_module(const struct go_table *table, const struct file_view *data,
			   uint64_t table_address)
{
	uint64_t start[] = { table_address, table_address + table->header.names };
	const uint8_t *module = memmem(data->bytes, data->size, start, sizeof(start));
	return module ? module - data->bytes : -1;
}

static void read_module(struct go_table *table, const struct elf_file *file, uint64_t table_address)
{
	enum { TEXT = 22, TYPES_1_18 = 35, TYPES_1_20 = 37, GOFUNC_AFTER_TYPES = 3, WORDS = 42 };
	uint64_t words[WORDS];
	g_auto(file_view) data = { 0 };
	const Elf64_Shdr *section =
		elf_file_section(file, ".go.module") ?: elf_file_section(file, ".noptrdata");
	if (!elf_file_view_section(file, section, &data))
		return;
	ssize_t at = find_module(table, &data, table_address);
	if (at < 0 || data.size - (size_t)at < sizeof(words))
		return;
	memcpy(words, data.bytes + at, sizeof(words));
	table->header.text_start = words[TEXT];

	size_t types = table->layout == &go_1_18 ? TYPES_1_18 : TYPES_1_20;
	struct file_address gofunc = { words[types + GOFUNC_AFTER_TYPES] };
	const Elf64_Phdr *segment = elf_file_segment(file, gofunc);
	if (!segment)
		return;
	uint64_t skipped = gofunc.value - segment->p_vaddr;
	file_view_map(&table->funcdata, file->fd, segment->p_offset + skipped,
		      segment->p_filesz - skipped);
}

struct go_table *go_table_open(const struct elf_file *file)
{
	const Elf64_Shdr *section = elf_file_section(file, ".gopclntab")
					    ?: elf_file_section(file, ".data.rel.ro.gopclntab");
	/* A C linker merges the table into this section. */
	if (!section && elf_file_section(file, ".go.buildinfo"))
		section = elf_file_section(file, ".data.rel.ro");
	if (!section)
		return NULL;

	struct go_table *table = g_new0(struct go_table, 1);
	elf_file_view_section(file, section, &table->view);
	for (size_t at = 0; at < table->view.size; at += sizeof(uint64_t)) {
		if (!adopt_header(table, at))
			continue;
		read_module(table, file, section->sh_addr + at);
		if (table->header.text_start && elf_file_is_unchanged(file))
			return table;
		break;
	}
	go_table_free(table);
	return NULL;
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
	uint64_t functions = table->header.functions;
	uint64_t record = functions + word_at(table, functions + 8 * low + 4);
	uint8_t flags = word_at(table, record + table->layout->record_size - 4) >> 8;
	*function = (struct go_function){
		.name = text_at(table, table->header.names + word_at(table, record + RECORD_NAME)),
		.start = { function_start(table, low) },
		.end = { function_start(table, high) },
		.is_top_frame = flags & FLAG_TOP_FRAME,
		.switches_stack = flags & FLAG_WRITES_SP,
		.record = (uint32_t)record,
	};
	return function->name != NULL;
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
			      struct file_address address, const char *name)
{
	int32_t file = value_at(table, function, RECORD_FILE, address, NULL);
	int32_t line = value_at(table, function, RECORD_LINE, address, NULL);
	if (file < 0 || line < 0)
		return (struct go_line){ .function = name };
	uint64_t index = (uint64_t)word_at(table, function->record + RECORD_UNIT) + (uint32_t)file;
	uint64_t path = table->header.files + word_at(table, table->header.units + 4 * index);
	return (struct go_line){ name, text_at(table, path), (uint32_t)line };
}

/* Where the funcdata describe the call that is inlined at @address; else UINT64_MAX. */
static uint64_t inlined_call_at(const struct go_table *table, const struct go_function *function,
				struct file_address address)
{
	uint64_t pcdata = table->layout->record_size;
	uint64_t pcdata_count = word_at(table, function->record + RECORD_PCDATA_COUNT);
	uint32_t funcdata_count = word_at(table, function->record + pcdata - 4) >> 24;
	if (pcdata_count <= PCDATA_INLINE_INDEX || funcdata_count <= FUNCDATA_INLINE_TREE)
		return UINT64_MAX;
	uint64_t tree = word_at(table, function->record + pcdata +
					       4 * (pcdata_count + FUNCDATA_INLINE_TREE));
	int32_t index = value_at(table, function, pcdata + sizeof(uint32_t) * PCDATA_INLINE_INDEX,
				 address, NULL);
	return index < 0 ? UINT64_MAX : tree + (uint64_t)index * table->layout->call_size;
}

size_t go_table_lines(const struct go_table *table, const struct go_function *function,
		      struct file_address address, struct go_line *lines, size_t capacity)
{
	const struct file_view *calls = &table->funcdata;
	size_t count = 0;
	for (uint64_t call; (call = inlined_call_at(table, function, address)) != UINT64_MAX;) {
		uint32_t name =
			read_word(calls->bytes, calls->size, call + table->layout->call_name);
		const char *text = text_at(table, table->header.names + name);
		if (call >= calls->size || !text) {
			/* The line at hand belongs to an inlined function, not to this one. */
			lines[0] = (struct go_line){ .function = function->name };
			return 1;
		}
		if (count + 1 == capacity) {
			lines[count - 1] = (struct go_line){ 0 };
			lines[count] = (struct go_line){ .function = function->name };
			return capacity;
		}
		lines[count++] = line_at(table, function, address, text);
		address.value =
			function->start.value +
			read_word(calls->bytes, calls->size, call + table->layout->call_parent_pc);
	}
	lines[count] = line_at(table, function, address, function->name);
	return count + 1;
}
