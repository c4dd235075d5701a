/* Follows a code to its tables, and to the functions that are inlined in it. */
#include "stacks/runtimes/v8/tables.h"

#include "arch/v8_code.h"
#include "stacks/runtimes/v8/translation.h"

#define BYTECODE_POSITIONS(version) ((version) < V8_VERSION(12, 0) ? 32 : 24)
#define INTERPRETER_DATA_BYTECODE 8
#define OPERAND_WIDTHS 3
#define MOST_INLINED_CALLS 4096
#define MOST_TRANSLATED_FUNCTIONS 256
#define LARGEST_SEARCHED_CODE (1 << 20)
#define MOST_EXITS (16 << 10)

/* Indexes in an optimised code's data. These count from that of its inlined calls. */
enum { EXITS_START = 1, EAGER_EXITS, LAZY_EXITS, FIRST_EXIT };
#define TRANSLATIONS 0

/* An eager exit is jumped to where a check fails. Each call has a lazy one. */
struct exit {
	/* Small integers. A lazy exit of TurboFan's has the offset that its call returns to. */
	uint64_t bytecode_offset, translation, offset;
};

/* An optimised code, while it is read. */
struct reading {
	struct v8_tables *tables;
	struct v8_heap *heap;
	struct v8_name_cache *cache;
	const struct v8_code *code;
	uint64_t start, literals;
	struct exit *exits;
	int32_t eager_count;
};

static GArray *new_entries(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct v8_position_entry));
}

static GBytes *read_byte_array(struct v8_heap *heap, uint64_t array)
{
	return v8_heap_is_byte_array(heap, array) ? v8_heap_bytes(heap, array, V8_ARRAY_START)
						  : NULL;
}

/* Leaves no entries where @table is none, or is damaged. */
static void read_positions(struct v8_heap *heap, uint64_t table, GArray *entries)
{
	g_autoptr(GBytes) bytes = read_byte_array(heap, table);
	if (bytes && !v8_positions_decode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
					  heap->version >= V8_VERSION(14, 0), entries))
		g_array_set_size(entries, 0);
}

/* By way of the function, since the frame's own may have moved. 0 if it has been dropped. */
static uint64_t find_bytecode(struct v8_heap *heap, uint64_t shared)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t data = v8_heap_field(heap, shared, V8_SHARED_DATA);
	if (v8_heap_type(heap, data) == layout->code_type)
		data = v8_heap_field(heap, data, layout->code_data);
	if (v8_heap_type(heap, data) == heap->heap_layout->interpreter_data_type)
		data = v8_heap_field(heap, data, INTERPRETER_DATA_BYTECODE);
	return v8_heap_type(heap, data) == layout->bytecode_type ? data : 0;
}

static void read_bytecode_positions(struct v8_heap *heap, uint64_t bytecode, GArray *entries)
{
	read_positions(heap, v8_heap_field(heap, bytecode, BYTECODE_POSITIONS(heap->version)),
		       entries);
}

static void read_baseline(struct v8_heap *heap, uint64_t shared, const struct v8_code *raw,
			  GArray *entries)
{
	uint64_t array = find_bytecode(heap, shared);
	g_autoptr(GArray) positions = new_entries();
	read_bytecode_positions(heap, array, positions);
	if (!positions->len)
		return;
	uint8_t sizes[OPERAND_WIDTHS * (UINT8_MAX + 1)];
	struct range range = v8_heap_bytecode_sizes(heap);
	g_autoptr(GBytes) table = read_byte_array(heap, raw->positions);
	g_autoptr(GBytes) bytecode = v8_heap_bytes(heap, array, heap->layout->bytecode_start);
	if (!table || !bytecode || range.size > sizeof(sizes) ||
	    !target_memory_read(heap->target->memory, range.start, sizes, range.size) ||
	    !v8_baseline_decode(table, bytecode,
				(struct v8_bytecode_sizes){ sizes, range.size / OPERAND_WIDTHS },
				positions, entries))
		g_array_set_size(entries, 0);
}

static bool read_inlined_calls(struct reading *reading)
{
	struct v8_heap *heap = reading->heap;
	uint64_t array =
		v8_heap_element(heap, reading->code->data, heap->heap_layout->data_inlinings);
	g_autoptr(GBytes) bytes = read_byte_array(heap, array);
	if (!bytes)
		return false;
	size_t size;
	const struct {
		uint64_t position;
		/* An index among the literals; negative where the function has inlined itself. */
		int32_t callee;
	} *rows = g_bytes_get_data(bytes, &size);
	if (size % sizeof(*rows) || size / sizeof(*rows) > MOST_INLINED_CALLS)
		return false;
	for (size_t i = 0; i < size / sizeof(*rows); i++) {
		uint64_t callee = rows[i].callee < 0 ? reading->code->shared
						     : v8_heap_element(heap, reading->literals,
								       rows[i].callee);
		struct v8_inlined_call call = { v8_position_unpack(rows[i].position),
						v8_function_find(heap, reading->cache, callee) };
		/* A caller is inlined before its callees, so no chain is a circle. */
		if (!call.callee || call.position.inlining >= (int32_t)i)
			return false;
		g_array_append_val(reading->tables->calls, call);
	}
	return true;
}

static int32_t exit_integer(const struct reading *reading, int index)
{
	struct v8_heap *heap = reading->heap;
	return (int32_t)(v8_heap_element(heap, reading->code->data,
					 heap->heap_layout->data_inlinings + index) >>
			 32);
}

/* Maglev's table of safepoints follows its instructions. A row starts with the offset that a call
 * returns to, and the number of its exit plus one. */
static void read_safepoints(const struct reading *reading, GArray *returns)
{
	struct target_memory *memory = reading->heap->target->memory;
	uint64_t address = reading->start + reading->code->size;
	uint32_t header[4];
	if (!target_memory_read(memory, address, header, sizeof(header)))
		return;
	const uint32_t *fields = header + (reading->heap->version >= V8_VERSION(13, 0));
	uint32_t count = fields[0], offset_size = fields[1] >> 4 & 7,
		 exit_size = fields[1] >> 7 & 7;
	size_t row_size = 2 * offset_size + exit_size + 1 + (fields[1] >> 1 & 7);
	if (!(fields[1] & 1) || count > MOST_EXITS ||
	    MAX(offset_size, exit_size) > sizeof(uint32_t))
		return;
	g_autofree uint8_t *rows = g_malloc(count * row_size);
	if (!count || !target_memory_read(memory, address + sizeof(header), rows, count * row_size))
		return;
	for (const uint8_t *row = rows; count--; row += row_size) {
		uint32_t exit = 0;
		memcpy(&exit, row + offset_size, exit_size);
		if (exit - 1 < returns->len)
			memcpy(&g_array_index(returns, int32_t, exit - 1), row, offset_size);
	}
}

static void read_exits(struct reading *reading, bool is_maglev)
{
	struct v8_heap *heap = reading->heap;
	struct v8_tables *tables = reading->tables;
	int32_t eager = exit_integer(reading, EAGER_EXITS),
		lazy = exit_integer(reading, LAZY_EXITS);
	if (eager < 0 || lazy < 0 || (int64_t)eager + lazy > MOST_EXITS || !(eager + lazy))
		return;
	size_t size = (eager + lazy) * sizeof(struct exit);
	uint64_t first =
		V8_ARRAY_START + (heap->heap_layout->data_inlinings + FIRST_EXIT) * sizeof(first);
	reading->exits = g_malloc(size);
	if (!target_memory_read(heap->target->memory, reading->code->data - 1 + first,
				reading->exits, size))
		return;
	reading->eager_count = eager;
	tables->exits_start = exit_integer(reading, EXITS_START);
	g_array_set_size(tables->returns, eager + lazy);
	if (is_maglev)
		read_safepoints(reading, tables->returns);
	for (int32_t i = eager; !is_maglev && i < eager + lazy; i++)
		g_array_index(tables->returns, int32_t, i) =
			(int32_t)(reading->exits[i].offset >> 32);
}

/* Adds an entry for each call, and for each jump to an eager exit. It has that exit's number for
 * its character. */
static void find_uses_of_exits(const struct reading *reading, GArray *uses)
{
	const struct v8_tables *tables = reading->tables;
	for (guint i = 0; i < tables->returns->len; i++) {
		struct v8_position_entry use = { MAX(g_array_index(tables->returns, int32_t, i),
						     0) - 1,
						 { .character = (int32_t)i } };
		if (use.offset >= 0)
			g_array_append_val(uses, use);
	}
	if (tables->exits_start <= 0 || tables->exits_start > LARGEST_SEARCHED_CODE)
		return;
	g_autofree uint8_t *code = g_malloc(tables->exits_start);
	if (!target_memory_read(reading->heap->target->memory, reading->start, code,
				tables->exits_start))
		return;
	for (int32_t at = 0; at < tables->exits_start && uses->len < MOST_EXITS; at++) {
		int64_t distance = v8_branch_distance(code + at, tables->exits_start - at);
		uint64_t place = (uint64_t)(at + distance - tables->exits_start);
		struct v8_position_entry use = { at,
						 { .character = (int32_t)(place / V8_EXIT_SIZE) } };
		if (place % V8_EXIT_SIZE == 0 &&
		    place / V8_EXIT_SIZE < (uint64_t)reading->eager_count)
			g_array_append_val(uses, use);
	}
}

static int compare_offsets(const void *a, const void *b)
{
	const struct v8_position_entry *first = a, *second = b;
	return (first->offset > second->offset) - (first->offset < second->offset);
}

/* A function that translations name. */
struct literal {
	const struct v8_named_function *function;
	GArray *positions;
};

static void literal_free(void *data)
{
	g_array_unref(((struct literal *)data)->positions);
	g_free(data);
}

static const struct literal *find_literal(const struct reading *reading, GHashTable *known,
					  int32_t index)
{
	struct literal *literal = g_hash_table_lookup(known, GINT_TO_POINTER(index));
	if (literal || g_hash_table_size(known) == MOST_TRANSLATED_FUNCTIONS)
		return literal;
	uint64_t shared = v8_heap_element(reading->heap, reading->literals, index);
	literal = g_new(struct literal, 1);
	*literal = (struct literal){ v8_function_find(reading->heap, reading->cache, shared),
				     new_entries() };
	read_bytecode_positions(reading->heap, find_bytecode(reading->heap, shared),
				literal->positions);
	g_hash_table_insert(known, GINT_TO_POINTER(index), literal);
	return literal;
}

/* For code without a table of positions. Each use of an exit gets calls of its own. */
static bool translate_exits(const struct reading *reading)
{
	struct v8_heap *heap = reading->heap;
	struct v8_tables *tables = reading->tables;
	g_autoptr(GBytes) bytes =
		read_byte_array(heap, v8_heap_element(heap, reading->code->data, TRANSLATIONS));
	g_autoptr(GHashTable) known = g_hash_table_new_full(NULL, NULL, NULL, literal_free);
	g_autoptr(GArray) uses = new_entries();
	find_uses_of_exits(reading, uses);
	g_array_sort(uses, compare_offsets);
	for (guint i = 0; bytes && i < uses->len; i++) {
		struct v8_position_entry entry = g_array_index(uses, struct v8_position_entry, i);
		struct v8_translated_frame frames[MOST_INLINED];
		size_t count = v8_translation_decode(
			g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
			reading->exits[entry.position.character].translation >> 32, heap->version,
			frames, MOST_INLINED);
		entry.position.inlining = V8_NOT_INLINED;
		for (size_t level = 0; level < count; level++) {
			const struct literal *literal =
				find_literal(reading, known, frames[level].function);
			if (!literal || !literal->function)
				return false;
			if (level) {
				struct v8_inlined_call call = { entry.position, literal->function };
				entry.position.inlining = (int32_t)tables->calls->len;
				g_array_append_val(tables->calls, call);
			}
			const struct v8_position_entry *found = v8_positions_find(
				(void *)literal->positions->data, literal->positions->len,
				frames[level].bytecode_offset);
			entry.position.character =
				found ? found->position.character : V8_NO_POSITION;
		}
		if (count)
			g_array_append_val(tables->entries, entry);
	}
	return true;
}

static bool read_optimised(struct reading *reading)
{
	struct v8_heap *heap = reading->heap;
	struct v8_tables *tables = reading->tables;
	bool is_maglev = reading->code->kind == heap->layout->baseline_kind + 1u;
	reading->literals =
		v8_heap_element(heap, reading->code->data, heap->heap_layout->data_literals);
	read_positions(heap, reading->code->positions, tables->entries);
	read_exits(reading, is_maglev);
	tables->is_sparse = !tables->entries->len;
	bool is_read =
		read_inlined_calls(reading) && (!tables->is_sparse || translate_exits(reading));
	g_free(reading->exits);
	return is_read;
}

bool v8_tables_read(struct v8_tables *tables, struct v8_heap *heap, struct v8_name_cache *cache,
		    const struct engine_frame *frame, const struct v8_code *code)
{
	*tables = (struct v8_tables){ .entries = new_entries(),
				      .calls = g_array_new(FALSE, FALSE,
							   sizeof(struct v8_inlined_call)),
				      .returns = g_array_new(FALSE, TRUE, sizeof(int32_t)) };
	if (frame->kind == V8_OPTIMISED)
		return read_optimised(
			&(struct reading){ tables, heap, cache, code, .start = frame->objects[1] });
	if (frame->kind == V8_BASELINE)
		read_baseline(heap, frame->objects[0], code, tables->entries);
	else if (frame->kind == V8_INTERPRETED)
		read_bytecode_positions(heap, find_bytecode(heap, frame->objects[0]),
					tables->entries);
	return true;
}

void v8_tables_clear(struct v8_tables *tables)
{
	g_array_unref(tables->entries);
	g_array_unref(tables->calls);
	g_array_unref(tables->returns);
}
