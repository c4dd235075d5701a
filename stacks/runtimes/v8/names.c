/* Reads all that names the sites in one piece of code when the first is asked for. The others then
 * need nothing from the process, where the code may have moved or gone by then. */
#include "stacks/runtimes/v8/names.h"

#include "stacks/runtimes/engine/source.h"
#include "stacks/runtimes/v8/functions.h"
#include "stacks/runtimes/v8/identity.h"
#include "stacks/runtimes/v8/positions.h"

#define BYTECODE_POSITIONS(version) ((version) < V8_VERSION(12, 0) ? 32 : 24)
#define INTERPRETER_DATA_BYTECODE 8
#define OPERAND_WIDTHS 3
#define MOST_INLINED_CALLS 4096
/* A collection or a compilation may change a word between two looks at it. */
#define ATTEMPTS 3

struct v8_names {
	struct v8_heap heap;
	struct v8_name_cache cache;
};

struct inlined_call {
	/* In the caller. */
	struct v8_position position;
	const struct v8_named_function *callee;
};

struct code {
	const struct v8_named_function *function;
	/* The entry that also covers the slow paths, which lie behind the rest and have none. */
	const struct v8_position_entry *last_entry;
	struct v8_position_entry *entries;
	uint32_t entry_count, call_count;
	struct inlined_call calls[];
};

/* A code while it is read. */
typedef struct draft {
	GArray *entries, *calls;
	int32_t exits_start;
} draft;

static void draft_clear(struct draft *draft)
{
	g_array_unref(draft->entries);
	g_array_unref(draft->calls);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(draft, draft_clear)

void *v8_names_new(const struct engine_target *target, const struct engine_instance *instance,
		   struct v8_heap_layout *heap_layout)
{
	struct v8_names *names = g_new(struct v8_names, 1);
	names->heap =
		(struct v8_heap){ target, instance->version, v8_layout_of(instance), heap_layout,
				  .words = g_array_new(FALSE, FALSE, 2 * sizeof(uint64_t)) };
	v8_name_cache_init(&names->cache);
	return names;
}

void v8_names_free(void *data)
{
	struct v8_names *names = data;
	v8_name_cache_clear(&names->cache);
	g_array_unref(names->heap.words);
	g_free(names);
}

/* Leaves no entries where @table is none, or is damaged. */
static void read_positions(struct v8_heap *heap, uint64_t table, GArray *entries)
{
	g_autoptr(GBytes) bytes = v8_heap_is_byte_array(heap, table)
					  ? v8_heap_bytes(heap, table, V8_ARRAY_START)
					  : NULL;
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
	g_autoptr(GArray) positions = g_array_new(FALSE, FALSE, sizeof(struct v8_position_entry));
	read_bytecode_positions(heap, array, positions);
	if (!positions->len || !v8_heap_is_byte_array(heap, raw->positions))
		return;
	uint8_t sizes[OPERAND_WIDTHS * (UINT8_MAX + 1)];
	struct range range = v8_heap_bytecode_sizes(heap);
	g_autoptr(GBytes) table = v8_heap_bytes(heap, raw->positions, V8_ARRAY_START);
	g_autoptr(GBytes) bytecode = v8_heap_bytes(heap, array, heap->layout->bytecode_start);
	if (!table || !bytecode || range.size > sizeof(sizes) ||
	    !target_memory_read(heap->target->memory, range.start, sizes, range.size) ||
	    !v8_baseline_decode(table, bytecode,
				(struct v8_bytecode_sizes){ sizes, range.size / OPERAND_WIDTHS },
				positions, entries))
		g_array_set_size(entries, 0);
}

static bool read_optimised(struct v8_names *names, uint64_t shared, const struct v8_code *raw,
			   struct draft *draft)
{
	struct v8_heap *heap = &names->heap;
	const struct v8_heap_layout *layout = heap->heap_layout;
	read_positions(heap, raw->positions, draft->entries);
	uint64_t literals = v8_heap_element(heap, raw->data, layout->data_literals);
	uint64_t array = v8_heap_element(heap, raw->data, layout->data_inlinings);
	draft->exits_start =
		(int32_t)(v8_heap_element(heap, raw->data, layout->data_inlinings + 1) >> 32);
	g_autoptr(GBytes) bytes = v8_heap_is_byte_array(heap, array)
					  ? v8_heap_bytes(heap, array, V8_ARRAY_START)
					  : NULL;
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
		uint64_t callee = rows[i].callee < 0
					  ? shared
					  : v8_heap_element(heap, literals, rows[i].callee);
		struct inlined_call call = { v8_position_unpack(rows[i].position),
					     v8_function_find(heap, &names->cache, callee) };
		/* A caller is inlined before its callees, so no chain is a circle. */
		if (!call.callee || call.position.inlining >= (int32_t)i)
			return false;
		g_array_append_val(draft->calls, call);
	}
	return true;
}

static struct code *add_code(struct v8_names *names, uint64_t key,
			     const struct v8_named_function *function, const struct draft *draft)
{
	size_t calls_size = draft->calls->len * sizeof(struct inlined_call);
	size_t entries_size = draft->entries->len * sizeof(struct v8_position_entry);
	struct code *code =
		v8_name_cache_add(&names->cache, key, sizeof(*code) + calls_size + entries_size);
	if (!code)
		return NULL;
	*code = (struct code){ .function = function,
			       .entries = (void *)((char *)code->calls + calls_size),
			       .entry_count = draft->entries->len,
			       .call_count = draft->calls->len };
	if (calls_size)
		memcpy(code->calls, draft->calls->data, calls_size);
	if (entries_size)
		memcpy(code->entries, draft->entries->data, entries_size);
	code->last_entry =
		v8_positions_find(code->entries, code->entry_count,
				  draft->exits_start > 0 ? draft->exits_start - 1 : INT32_MAX);
	return code;
}

/* V8 makes a bytecode's table only once it needs it. Until then a code has a key of its own. */
static uint64_t key_of(const struct engine_frame *frame, bool awaits_positions)
{
	return identity_mix(identity_mix(2 + awaits_positions, frame->identity), frame->kind);
}

static const struct code *read_code(struct v8_names *names, const struct engine_frame *frame)
{
	struct v8_heap *heap = &names->heap;
	struct engine_source source = { .memory = heap->target->memory };
	struct v8_function raw_function;
	struct v8_code raw = { 0 };
	uint64_t shared = frame->objects[0];
	if (!v8_read_frame(heap->layout, &source, frame, &raw_function, &raw))
		return NULL;
	const struct v8_named_function *function = v8_function_find(heap, &names->cache, shared);
	g_auto(draft) draft = { .entries =
					g_array_new(FALSE, FALSE, sizeof(struct v8_position_entry)),
				.calls = g_array_new(FALSE, FALSE, sizeof(struct inlined_call)) };
	if (!function ||
	    (frame->kind == V8_OPTIMISED && !read_optimised(names, shared, &raw, &draft)))
		return NULL;
	if (frame->kind == V8_BASELINE)
		read_baseline(heap, shared, &raw, draft.entries);
	else if (frame->kind == V8_INTERPRETED)
		read_bytecode_positions(heap, find_bytecode(heap, shared), draft.entries);

	bool awaits_positions = !draft.entries->len &&
				(frame->kind == V8_BASELINE || frame->kind == V8_INTERPRETED);
	uint64_t key = key_of(frame, awaits_positions);
	const struct code *known = v8_name_cache_find(&names->cache, key);
	if (known) {
		v8_name_cache_undo(&names->cache);
		return known;
	}
	struct v8_code again = { 0 };
	if (!v8_heap_is_unchanged(heap) ||
	    !v8_read_frame(heap->layout, &source, frame, &raw_function, &again) ||
	    again.data != raw.data || again.positions != raw.positions)
		return NULL;
	return add_code(names, key, function, &draft);
}

static const struct code *find_code(struct v8_names *names, const struct engine_frame *frame)
{
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		v8_name_cache_begin(&names->cache);
		v8_heap_begin(&names->heap);
		const struct code *code = v8_name_cache_find(&names->cache, key_of(frame, false))
						  ?: read_code(names, frame);
		if (code)
			return code;
		v8_name_cache_undo(&names->cache);
		engine_target_refresh(names->heap.target);
	}
	return v8_name_cache_find(&names->cache, key_of(frame, true));
}

static bool fill_site(const struct code *code, int32_t offset, struct engine_site *site)
{
	const struct v8_position_entry *entry =
		v8_positions_find(code->entries, code->entry_count, offset);
	struct v8_position position =
		entry ? entry->position : (struct v8_position){ V8_NO_POSITION, V8_NOT_INLINED };
	/* Before the first entry lies the prologue. */
	site->facts.is_guess = code->call_count && entry == code->last_entry;
	while (position.inlining != V8_NOT_INLINED) {
		if ((uint32_t)position.inlining >= code->call_count ||
		    site->count == MOST_INLINED - 1)
			return false;
		const struct inlined_call *call = &code->calls[position.inlining];
		site->lines[site->count++] = v8_function_line(call->callee, position.character);
		position = call->position;
	}
	site->lines[site->count++] = v8_function_line(code->function, position.character);
	return true;
}

bool v8_name(void *names, const struct engine_frame *frame, struct engine_site *site)
{
	static const char *const unnamed[] = { [V8_WASM] = "[WebAssembly]",
					       [V8_REGEXP] = "[regular expression]",
					       [V8_STUB] = "[stub]" };
	if (frame->kind < G_N_ELEMENTS(unnamed) && unnamed[frame->kind]) {
		site->lines[site->count++].function = unnamed[frame->kind];
		site->facts.is_stub = frame->kind == V8_STUB;
		site->facts.is_compiled = !site->facts.is_stub;
		return true;
	}
	const struct code *code = frame->kind == V8_UNKNOWN ? NULL : find_code(names, frame);
	site->facts.is_compiled = frame->kind == V8_BASELINE || frame->kind == V8_OPTIMISED;
	return code && fill_site(code, (int32_t)frame->position, site);
}
