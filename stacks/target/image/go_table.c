/* Reads .gopclntab. Go's runtime/symtab.go defines the layout. Every read is checked when it is
 * made, because the file may change under the mapping. */
#include "stacks/target/image/go_table.h"

#include <glib.h>

#include "stacks/target/image/go_layout.h"

#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2

/* Inline trees are believed once this many inlined calls make sense in them, and none fails to. */
#define CHECKED_CALLS 16
#define MOST_CHECKED_FUNCTIONS 4096

/* Where a function's record keeps its fields, behind its address. */
enum field {
	FIELD_NAME = 0,
	FIELD_SP = 12,
	FIELD_FILE = 16,
	FIELD_LINE = 20,
	FIELD_PCDATA_COUNT = 24,
	FIELD_UNIT = 28
};

static uint64_t address_at(const struct go_table *table, uint64_t at)
{
	return go_read(table->bytes, table->size, at, table->layout->address_size);
}

static uint32_t tree_word_at(const struct go_table *table, uint64_t at)
{
	return (uint32_t)go_read(table->funcdata.bytes, table->funcdata.size, at, sizeof(uint32_t));
}

static const char *text_at(const struct go_table *table, uint64_t at)
{
	return at < table->size ? (const char *)table->bytes + at : NULL;
}

/* The list of functions holds pairs of a start and a record, and one more start for the end. */
static uint64_t function_start(const struct go_table *table, uint64_t index)
{
	return table->text_start +
	       address_at(table, table->functions + 2 * index * table->layout->address_size);
}

static uint32_t record_at(const struct go_table *table, uint64_t index)
{
	uint64_t entry = table->functions + (2 * index + 1) * table->layout->address_size;
	return (uint32_t)(table->records + address_at(table, entry));
}

static uint32_t field_of(const struct go_table *table, uint32_t record, enum field field)
{
	return go_word_at(table, (uint64_t)record + table->layout->address_size + field);
}

static uint32_t last_word_of(const struct go_table *table, uint32_t record)
{
	return go_word_at(table, (uint64_t)record + table->layout->record_size - 4);
}

uint32_t go_table_last_words(const struct go_table *table)
{
	uint32_t words = 0;
	for (uint64_t i = 0; i < MIN(table->function_count, MOST_CHECKED_FUNCTIONS); i++)
		words |= last_word_of(table, record_at(table, i));
	return words;
}

/* What Go would have flagged before 1.17, had it had flags. */
static uint8_t flags_by_name(const char *name)
{
	static const char *const top_frames[] = { "goexit", "mstart", "rt0_go", NULL };
	static const char *const writers_of_sp[] = { "asmcgocall",    "callCgoMmap",
						     "callCgoMunmap", "callCgoSigaction",
						     "cgocallback",   "cgocallback_gofunc",
						     "clone",	      "gogo",
						     "jmpdefer",      "mcall",
						     "morestack",     "nanotime",
						     "nanotime1",     "sigfwd",
						     "systemstack",   "walltime",
						     "walltime1",     NULL };
	if (!g_str_has_prefix(name, "runtime."))
		return 0;
	name += strlen("runtime.");
	return g_strv_contains(top_frames, name)      ? FLAG_TOP_FRAME
	       : g_strv_contains(writers_of_sp, name) ? FLAG_WRITES_SP
						      : 0;
}

static bool function_at(const struct go_table *table, uint64_t index, struct go_function *function)
{
	uint32_t record = record_at(table, index);
	const char *name = text_at(table, table->names + field_of(table, record, FIELD_NAME));
	if (!name)
		return false;
	uint8_t flags = table->has_flags ? last_word_of(table, record) >> 8 : flags_by_name(name);
	*function = (struct go_function){
		.name = name,
		.start = { function_start(table, index) },
		.end = { function_start(table, index + 1) },
		.is_top_frame = flags & FLAG_TOP_FRAME,
		.switches_stack = flags & FLAG_WRITES_SP,
		.record = record,
	};
	return true;
}

bool go_table_find(const struct go_table *table, struct file_address address,
		   struct go_function *function)
{
	uint64_t low = 0, high = table->function_count;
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

bool go_table_find_named(const struct go_table *table, const char *name, bool switches_stack,
			 struct go_function *function)
{
	for (uint64_t i = 0; i < table->function_count; i++)
		if (function_at(table, i, function) &&
		    (function->switches_stack || !switches_stack) &&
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

/* Follows one of the function's lists of values. -1 where it has none. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
			uint32_t list, struct file_address address, struct file_address *until)
{
	uint64_t at = table->values + list;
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
	int32_t value = value_at(table, function, field_of(table, function->record, FIELD_SP),
				 address, until);
	*size = (uint32_t)value;
	return value >= 0;
}

static struct source_line line_at(const struct go_table *table, const struct go_function *function,
				  struct file_address address, const char *name,
				  uint32_t start_line)
{
	int32_t file = value_at(table, function, field_of(table, function->record, FIELD_FILE),
				address, NULL);
	int32_t line = value_at(table, function, field_of(table, function->record, FIELD_LINE),
				address, NULL);
	if (file < 0 || line < 0)
		return (struct source_line){ .function = name, .start_line = start_line };
	uint64_t index = (uint32_t)file;
	if (table->layout->has_units)
		index += field_of(table, function->record, FIELD_UNIT);
	uint64_t path = table->files + go_word_at(table, table->units + 4 * index);
	return (struct source_line){ name, text_at(table, path), (uint32_t)line,
				     .start_line = start_line };
}

/* Which call of the function's inline tree holds @address; -1 for the function's own code. */
static int32_t inline_index_at(const struct go_table *table, const struct go_function *function,
			       struct file_address address, struct file_address *until)
{
	const struct go_layout *layout = table->layout;
	uint8_t funcdata_count =
		last_word_of(table, function->record) >> layout->funcdata_count_shift;
	if (field_of(table, function->record, FIELD_PCDATA_COUNT) <= layout->inline_index ||
	    funcdata_count <= layout->inline_tree)
		return -1;
	uint64_t pcdata = (uint64_t)function->record + layout->record_size;
	return value_at(table, function,
			go_word_at(table, pcdata + sizeof(uint32_t) * layout->inline_index),
			address, until);
}

static int32_t first_inline_index(const struct go_table *table, const struct go_function *function)
{
	struct file_address next = function->start;
	int32_t index = inline_index_at(table, function, function->start, &next);
	return index < 0 ? inline_index_at(table, function, next, NULL) : index;
}

static uint64_t inline_tree_of(const struct go_table *table, const struct go_function *function)
{
	uint64_t size = table->layout->address_size;
	uint64_t pcdata_end =
		(uint64_t)function->record + table->layout->record_size +
		sizeof(uint32_t) * field_of(table, function->record, FIELD_PCDATA_COUNT);
	uint64_t funcdata = (pcdata_end + size - 1) & -size;
	return address_at(table, funcdata + size * table->layout->inline_tree);
}

uint64_t go_table_any_inline_tree(const struct go_table *table)
{
	struct go_function function;
	for (uint64_t i = 0; i < MIN(table->function_count, MOST_CHECKED_FUNCTIONS); i++)
		if (function_at(table, i, &function) && first_inline_index(table, &function) >= 0)
			return inline_tree_of(table, &function);
	return 0;
}

struct inlined_call {
	const char *name;
	uint32_t start_line;
	/* An instruction that has the line of the call. */
	struct file_address site;
};

/* Since Go 1.16 a name follows the end of another. Before, names lie among the records. */
static bool starts_name(const struct go_table *table, uint64_t at)
{
	if (!table->layout->has_units)
		return at && table->bytes[at];
	return at == table->names || !table->bytes[at - 1];
}

/* False where the funcdata hold no such call. */
static bool read_call(const struct go_table *table, const struct go_function *function,
		      int32_t index, struct inlined_call *call)
{
	const struct go_layout *layout = table->layout;
	const struct file_view *trees = &table->funcdata;
	uint64_t at = inline_tree_of(table, function) - table->funcdata_start +
		      (uint64_t)index * layout->call_size;
	if (at >= trees->size || trees->size - at < layout->call_size)
		return false;
	uint64_t name = table->names + tree_word_at(table, at + layout->call_name);
	*call = (struct inlined_call){
		.name = text_at(table, name),
		.site = { function->start.value +
			  tree_word_at(table, at + layout->call_parent_pc) },
	};
	if (layout->call_start_line)
		call->start_line = tree_word_at(table, at + layout->call_start_line);
	/* A tree lists each call after its parent. */
	return name < table->names_end && starts_name(table, name) &&
	       call->site.value < function->end.value &&
	       inline_index_at(table, function, call->site, NULL) < index;
}

size_t go_table_lines(const struct go_table *table, const struct go_function *function,
		      struct file_address address, struct source_line *lines, size_t capacity)
{
	uint32_t field = table->layout->record_start_line;
	uint32_t start_line = field ? go_word_at(table, function->record + field) : 0;
	size_t count = 0;
	for (int32_t index; (index = inline_index_at(table, function, address, NULL)) >= 0;) {
		struct inlined_call call;
		if (count + 1 == capacity || !read_call(table, function, index, &call)) {
			count = MIN(count, capacity - 2);
			lines[count] = (struct source_line){ 0 };
			lines[count + 1] =
				(struct source_line){ function->name, .start_line = start_line };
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
bool go_table_check_inline_trees(const struct go_table *table)
{
	unsigned checked = 0;
	const char *last_name = NULL;
	uint64_t count = MIN(table->function_count, MOST_CHECKED_FUNCTIONS);
	for (uint64_t i = 0; i < count && checked < CHECKED_CALLS; i++) {
		struct go_function function;
		if (!function_at(table, i, &function))
			return false;
		int32_t index = first_inline_index(table, &function);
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
