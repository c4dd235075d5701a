/* Reads all that names the sites in one piece of code when the first is asked for. The others then
 * need nothing from the process, where the code may have moved or gone by then. */
#include "stacks/runtimes/v8/names.h"

#include "base/clock.h"
#include "stacks/runtimes/engine/access.h"
#include "stacks/runtimes/engine/reuse.h"
#include "stacks/runtimes/v8/tables.h"

/* A collection or a compilation may change a word between two looks at it. */
#define ATTEMPTS 3
/* From this one on, a new isolate may be given the pages of one that has gone. */
#define FIRST_TO_POOL_PAGES V8_VERSION(13, 0)

struct v8_names {
	struct v8_heap heap;
	struct v8_name_cache cache;
	struct reuse_count isolates;
	/* Up to this time, the process is known to have made only one. */
	uint64_t alone_until;
	/* That holds for the frame that is being named. */
	bool is_alone;
	/* NULL where no isolate takes another's pages. */
	struct sightings *sightings;
};

/* Its struct v8_tables, in one block. */
struct code {
	/* Where its function lay when it was read. */
	uint64_t address;
	const struct v8_named_function *function;
	const struct v8_inlined_call *calls;
	const struct v8_position_entry *entries;
	const int32_t *returns;
	uint32_t call_count, entry_count, exit_count;
	int32_t exits_start;
	bool is_sparse;
};

static void look_at_isolates(struct v8_names *names)
{
	uint64_t now = clock_now();
	if (reuse_count_read(&names->isolates, names->heap.target) && !names->isolates.change_time)
		names->alone_until = now;
}

void *v8_names_new(const struct engine_target *target, const struct engine_instance *instance,
		   struct v8_heap_layout *heap_layout)
{
	struct v8_names *names = g_new0(struct v8_names, 1);
	names->heap =
		(struct v8_heap){ target, instance->version, v8_layout_of(instance), heap_layout,
				  .words = g_array_new(FALSE, FALSE, 2 * sizeof(uint64_t)) };
	v8_function_forget(&names->heap.function);
	v8_name_cache_init(&names->cache);
	struct range count = v8_heap_isolate_count(&names->heap);
	names->isolates = (struct reuse_count){ count.size ? count.start : 0, .value = 1 };
	look_at_isolates(names);
	if (instance->version >= FIRST_TO_POOL_PAGES)
		names->sightings = g_new0(struct sightings, 1);
	return names;
}

void v8_names_free(void *data)
{
	struct v8_names *names = data;
	v8_name_cache_clear(&names->cache);
	g_array_unref(names->heap.words);
	g_free(names->sightings);
	g_free(names);
}

/* A new isolate that runs a script of the same shape puts all of its objects in the same places. */
uint32_t v8_review(void *data, uint64_t time, struct stepped_frame *frames, uint32_t count)
{
	struct v8_names *names = data;
	if (!names->sightings)
		return 0;
	look_at_isolates(names);
	uint64_t now = clock_now();
	for (uint32_t i = 0; i < count; i++) {
		struct engine_frame *frame = &frames[i].raw;
		if (frame->objects[0] &&
		    !sightings_span(names->sightings, frame, &names->isolates, time, now) &&
		    time < names->isolates.change_time)
			*frame = (struct engine_frame){ .identity =
								v8_identity_of_kind(V8_UNKNOWN) };
	}
	return 0;
}

static size_t size_of(const GArray *array)
{
	return (size_t)array->len * g_array_get_element_size((GArray *)array);
}

static void *keep_array(char **room, const GArray *array)
{
	void *kept = *room;
	if (array->len)
		*room = mempcpy(kept, array->data, size_of(array));
	return kept;
}

static struct code *add_code(struct v8_names *names, uint64_t key, uint64_t address,
			     const struct v8_named_function *function,
			     const struct v8_tables *tables)
{
	struct code *code =
		v8_name_cache_add(&names->cache, key,
				  sizeof(*code) + size_of(tables->calls) +
					  size_of(tables->entries) + size_of(tables->returns));
	if (!code)
		return NULL;
	*code = (struct code){ .address = address,
			       .function = function,
			       .entry_count = tables->entries->len,
			       .call_count = tables->calls->len,
			       .exit_count = tables->returns->len,
			       .exits_start = tables->exits_start,
			       .is_sparse = tables->is_sparse };
	char *room = (char *)(code + 1);
	code->calls = keep_array(&room, tables->calls);
	code->entries = keep_array(&room, tables->entries);
	code->returns = keep_array(&room, tables->returns);
	return code;
}

/* V8 makes a bytecode's table only once it needs it. Until then a code has a key of its own. */
static uint64_t key_of(const struct engine_frame *frame, bool has_address, bool awaits_positions)
{
	return identity_mix(identity_mix(2 + awaits_positions, frame->identity),
			    (has_address ? frame->objects[0] << 4 : 0) | frame->kind);
}

/* A function's address only tells isolates apart. While there has been just one, a function that
 * the collector has moved need not be read again, which may be too late. */
static const struct code *recall_code(const struct v8_names *names,
				      const struct engine_frame *frame, bool awaits_positions)
{
	const struct code *code =
		v8_name_cache_find(&names->cache, key_of(frame, false, awaits_positions));
	if (code && (names->is_alone || code->address == frame->objects[0]))
		return code;
	return v8_name_cache_find(&names->cache, key_of(frame, true, awaits_positions));
}

static const struct code *read_code(struct v8_names *names, const struct engine_frame *frame)
{
	struct v8_heap *heap = &names->heap;
	struct engine_source source = { .memory = heap->target->memory };
	struct v8_code raw = { 0 };
	uint64_t shared = frame->objects[0];
	/* An object may have been made since its memory was kept. */
	engine_target_refresh(heap->target);
	if (!v8_read_frame(heap->layout, &source, frame, &heap->function, &raw))
		return NULL;
	heap->thread_mark = (frame->identity - v8_identity_of(frame, &heap->function, &raw)) >>
			    2 * V8_MARK_BITS;
	const struct v8_named_function *function = v8_function_find(heap, &names->cache, shared);
	g_auto(v8_tables) tables = { 0 };
	if (!v8_tables_read(&tables, heap, &names->cache, frame, &raw) || !function)
		return NULL;

	bool awaits_positions = !tables.entries->len &&
				(frame->kind == V8_BASELINE || frame->kind == V8_INTERPRETED);
	struct v8_code again = { 0 };
	if (!v8_heap_is_unchanged(heap) ||
	    !v8_read_frame(heap->layout, &source, frame, &heap->function, &again) ||
	    again.data != raw.data || again.positions != raw.positions)
		return NULL;
	return recall_code(names, frame, awaits_positions)
		       ?: add_code(names, key_of(frame, !names->is_alone, awaits_positions), shared,
				   function, &tables);
}

static const struct code *find_code(struct v8_names *names, const struct engine_frame *frame)
{
	names->heap.characters_left = V8_LONGEST_SOURCE;
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		v8_name_cache_begin(&names->cache);
		v8_heap_begin(&names->heap);
		const struct code *code =
			recall_code(names, frame, false) ?: read_code(names, frame);
		if (code)
			return code;
		v8_name_cache_undo(&names->cache);
	}
	return recall_code(names, frame, true);
}

/* The offset in the call, for a frame whose code has been given up during that. */
static int32_t before_exit(const struct code *code, uint32_t offset)
{
	uint32_t distance = offset + 1 - (uint32_t)code->exits_start,
		 exit = distance / V8_EXIT_SIZE;
	return distance % V8_EXIT_SIZE == 0 && exit < code->exit_count && code->returns[exit] > 0
		       ? code->returns[exit] - 1
		       : (int32_t)offset;
}

static bool fill_site(const struct code *code, int32_t offset, struct engine_site *site)
{
	const struct v8_position_entry *entry =
		v8_positions_find(code->entries, code->entry_count, offset);
	struct v8_position position =
		entry ? entry->position : (struct v8_position){ V8_NO_POSITION, V8_NOT_INLINED };
	while (position.inlining != V8_NOT_INLINED) {
		if ((uint32_t)position.inlining >= code->call_count ||
		    site->count == MOST_INLINED - 1)
			return false;
		const struct v8_inlined_call *call = &code->calls[position.inlining];
		site->lines[site->count++] = v8_function_line(call->callee, position.character);
		position = call->position;
	}
	site->lines[site->count++] = v8_function_line(code->function, position.character);
	return true;
}

bool v8_name(void *data, const struct engine_frame *frame, uint64_t time, struct engine_site *site)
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
	struct v8_names *names = data;
	if (time >= names->alone_until && !names->isolates.change_time)
		look_at_isolates(names);
	/* A builtin's identity has the address of its name, which another's may take. */
	names->is_alone = time < names->alone_until && frame->kind != V8_BUILTIN;
	const struct code *code = frame->kind == V8_UNKNOWN ? NULL : find_code(names, frame);
	site->facts.is_compiled = v8_has_code(frame);
	if (!code)
		return false;
	int32_t offset = before_exit(code, frame->position);
	site->facts.is_guess = frame->kind == V8_OPTIMISED &&
			       v8_positions_are_guess(code->entries, code->entry_count, offset,
						      code->is_sparse, code->call_count);
	return fill_site(code, offset, site);
}
