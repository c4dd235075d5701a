/* Follows each engine's layout and code, and keeps each site that it has named. */
#include "stacks/runtimes/engine/store.h"

#include <errno.h>

#include "base/clock.h"
#include "stacks/runtimes/engine/closed_access.h"
#include "stacks/runtimes/managed/function_cache.h"
#include "stacks/target/closed_memory.h"

#define GENERATION_BYTES (4u << 20)
#define SEARCH_INTERVAL (2 * MILLISECOND)
/* A frame that had no name is tried again after 2^22 ns, since a collection may have been on. */
#define RETRY_TIME_BITS 22

/* An exit takes with it all that has not been read. A walk of the host's loses more by that than a
 * name does. Each interval holds for a while after the last of its kind. */
#define DRAIN_FOR_WALKS (5 * MILLISECOND)
#define HURRY_FOR_WALKS (50 * MILLISECOND)
#define DRAIN_FOR_NAMES (20 * MILLISECOND)
#define HURRY_FOR_NAMES (2 * SECOND)

/* Engines reserve their room for code in about this size, and fill it upwards. */
#define LARGEST_CODE_GAP (128u << 20)
#define ROOM_FOR_NEW_CODE (16u << 20)

struct engine_store {
	struct process_table *table;
	struct managed_store *managed;
	struct notes *notes;
	/* Of struct engine. */
	GPtrArray *engines;
	bool has_noted_refusal;
	struct function_cache sites;
	/* Those that were added since it has aged, by their own keys. */
	GHashTable *contents;
	uint64_t seed;
	/* The last tick's time, and that of the last ticks before a walk and before a naming. */
	uint64_t time, walk_time, name_time;
	/* NULL until needed. The second is of struct stepped_frame. */
	struct engine_commons *commons;
	GArray *frames;
	union closed_messages *messages;
};

static void engine_free(void *data)
{
	struct engine *engine = data;
	engine_access_free(engine->access);
	g_free(engine->closed);
	engine->process->engine = NULL;
	process_unref(engine->process);
	g_free(engine);
}

struct engine_store *engine_store_new(struct process_table *table, struct managed_store *managed,
				      struct notes *notes)
{
	struct engine_store *store = g_new(struct engine_store, 1);
	*store = (struct engine_store){
		.table = table,
		.managed = managed,
		.notes = notes,
		.engines = g_ptr_array_new_with_free_func(engine_free),
		.seed = (uint64_t)g_random_int() << 32 | g_random_int(),
		.time = clock_now(),
		.contents = g_hash_table_new(NULL, NULL),
		.frames = g_array_new(FALSE, FALSE, sizeof(struct stepped_frame)),
	};
	function_cache_init(&store->sites);
	return store;
}

void engine_store_free(struct engine_store *store)
{
	g_ptr_array_unref(store->engines);
	g_clear_pointer(&store->commons, engine_commons_free);
	function_cache_clear(&store->sites);
	g_hash_table_unref(store->contents);
	g_array_unref(store->frames);
	g_free(store->messages);
	g_free(store);
}

static uint64_t size_of(const struct mapping *mapping)
{
	return mapping->file.end.value - mapping->file.start.value;
}

/* V8 maps a part of its file a second time. This resolves all of @image's mappings, if one is, and
 * returns the bias of the largest. */
static uint64_t resolve_mappings(struct process *process, const struct image *image)
{
	const struct address_space *space = &process->space;
	const struct mapping *largest = NULL;
	for (guint i = 0; image && !largest && i < space->mappings->len; i++)
		if (address_space_at(space, i)->image == image)
			largest = address_space_at(space, i);
	for (guint i = 0; largest && i < space->mappings->len; i++) {
		struct mapping *mapping = address_space_at(space, i);
		if (g_strcmp0(mapping->file.path, largest->file.path) == 0)
			process_locate(process, mapping->file.start, &(struct frame){ 0 });
		if (mapping->image == image && size_of(mapping) > size_of(largest))
			largest = mapping;
	}
	return largest ? largest->bias : 0;
}

void engine_store_add(struct engine_store *store, struct process *process,
		      struct runtime_file *file)
{
	if (process->engine)
		return;
	uint64_t bias = resolve_mappings(process, file->image);
	store->commons = store->commons ?: engine_commons_new();
	struct engine *engine = process->engine = g_new(struct engine, 1);
	*engine = (struct engine){
		.store = store,
		.process = process_ref(process),
		.file = file,
		.access = engine_access_new(store->commons, file, -bias, process->memory),
		.layout = file->problem ? LAYOUT_UNKNOWN : LAYOUT_NOT_YET,
		.code_start = file->instance.code_start - bias,
		.salt = (uint64_t)g_random_int() << 32 | g_random_int(),
	};
	if (closed_memory_needs_reader(process)) {
		store->messages = store->messages ?: closed_messages_new();
		engine->closed = closed_access_new(store->messages, process, file, bias);
	}
	g_ptr_array_add(store->engines, engine);
	if (!file->problem && !process->is_forked)
		engine_store_expect(store);
}

const GPtrArray *engine_store_list(const struct engine_store *store)
{
	return store->engines;
}

void engine_store_expect(struct engine_store *store)
{
	store->walk_time = store->name_time = clock_now();
}

uint64_t engine_store_tick(struct engine_store *store, uint64_t now)
{
	for (guint i = store->engines->len; i-- > 0;) {
		struct process *process = ((struct engine *)store->engines->pdata[i])->process;
		if (process_table_find(store->table, process->pid) != process)
			g_ptr_array_remove_index_fast(store->engines, i);
	}
	if (function_cache_age(&store->sites, GENERATION_BYTES))
		g_hash_table_remove_all(store->contents);
	store->time = now;
	if (store->walk_time && now < store->walk_time + HURRY_FOR_WALKS)
		return DRAIN_FOR_WALKS;
	return store->name_time && now < store->name_time + HURRY_FOR_NAMES ? DRAIN_FOR_NAMES : 0;
}

bool engine_is_refused(const struct engine *engine)
{
	errno = 0;
	return !engine->closed &&
	       !target_memory_read(engine->process->memory, engine->code_start, &(char){ 0 }, 1) &&
	       errno == EPERM;
}

static void note_refusal(struct engine *engine)
{
	if (!engine->store->has_noted_refusal)
		notes_add(
			engine->store->notes,
			"%s's functions are missing for processes such as pid %d: " ENGINE_REFUSAL,
			engine->file->reader->title, engine->process->pid);
	engine->store->has_noted_refusal = true;
}

bool engine_is_ready(struct engine *engine)
{
	if (engine->layout != LAYOUT_NOT_YET || clock_now() < engine->next_search_time)
		return engine->layout == LAYOUT_FOUND;
	if (engine_is_refused(engine)) {
		engine->layout = LAYOUT_UNKNOWN;
		note_refusal(engine);
		return false;
	}
	const char *problem = NULL;
	engine->layout =
		engine->closed
			? closed_access_find_layout(engine->closed, &engine->instance, &problem)
			: engine_access_find_layout(engine->access, &engine->instance, &problem);
	engine->next_search_time = clock_now() + SEARCH_INTERVAL;
	if (engine->layout == LAYOUT_UNKNOWN)
		runtime_file_note_problem(engine->file, problem, engine->store->notes);
	if (engine->layout == LAYOUT_FOUND) {
		engine->version++;
		engine_update_code(engine);
	}
	return engine->layout == LAYOUT_FOUND;
}

static bool is_file(const struct image *image)
{
	return image && !image_facts(image)->problem;
}

bool engine_may_own(const struct engine *engine, const struct frame *frame)
{
	const struct range *stepped = &engine->file->stepped_code;
	return !is_file(frame->image) || (frame->image == engine->file->image &&
					  frame->offset - stepped->start < stepped->size);
}

/* What @mapping shows of the stepped code in the engine's file; or an empty range. */
static struct engine_range stepped_part(const struct engine *engine, const struct mapping *mapping)
{
	const struct runtime_file *file = engine->file;
	uint64_t start = MAX(mapping->file.start.value + mapping->bias, file->stepped_code.start);
	uint64_t end = MIN(mapping->file.end.value + mapping->bias,
			   file->stepped_code.start + file->stepped_code.size);
	if (mapping->image != file->image || start >= end)
		return (struct engine_range){ 0 };
	return (struct engine_range){ start - mapping->bias, end - start, start };
}

void engine_update_code(struct engine *engine)
{
	const struct address_space *space = &engine->process->space;
	resolve_mappings(engine->process, engine->file->image);
	struct engine_code code = { 0 };
	uint32_t count = 0;
	/* The last range, while it has no file and nothing has come behind it. */
	struct engine_range *open = NULL;
	for (guint i = 0; i < space->mappings->len && count < ENGINE_RANGES; i++) {
		struct mapping *mapping = address_space_at(space, i);
		uint64_t start = mapping->file.start.value;
		struct engine_range stepped = stepped_part(engine, mapping);
		bool has_file =
			mapping->is_resolved ? is_file(mapping->image) : !!mapping->file.path;
		if (open && (has_file || start - open->start > open->size + LARGEST_CODE_GAP)) {
			open->size = MIN(open->size, start - open->start);
			open = NULL;
		}
		if (stepped.size)
			code.ranges[count++] = stepped;
		if (has_file)
			continue;
		if (!open) {
			open = &code.ranges[count++];
			open->start = start;
		}
		open->size = mapping->file.end.value + ROOM_FOR_NEW_CODE - open->start;
	}
	engine->version += memcmp(&code, &engine->code, sizeof(code)) != 0;
	engine->code = code;
}

enum engine_step engine_run(struct engine *engine, struct engine_run *run,
			    struct target_memory *stack, const struct stepped_frame **frames)
{
	struct engine_store *store = engine->store;
	if (!engine_code_find(&engine->code, cursor_address(&run->cursor)))
		engine_update_code(engine);
	run->code = engine->code;
	g_array_set_size(store->frames, MAX(store->frames->len, run->room));
	*frames = (struct stepped_frame *)store->frames->data;
	if (engine->closed)
		return closed_access_run(engine->closed, run, stack,
					 (struct stepped_frame *)store->frames->data);
	return engine_access_run(engine->access, run, stack,
				 (struct stepped_frame *)store->frames->data);
}

void engine_hurry(struct engine *engine)
{
	engine->store->walk_time = engine->store->time;
}

/* Many places in the code have the same lines, and share them. */
static struct managed_function *intern_site(struct engine_store *store,
					    const struct managed_reader *reader,
					    const struct engine_site *site)
{
	struct managed_function *function = managed_site_new(
		reader, site->lines, site->count, site->source, site->facts, store->seed);
	void *key = GSIZE_TO_POINTER(identity_mix(function->key, reader->kind));
	struct managed_function *same = g_hash_table_lookup(store->contents, key);
	if (!same) {
		g_hash_table_insert(store->contents, key, function);
		return function;
	}
	g_rc_box_release(function);
	return g_rc_box_acquire(same);
}

static uint64_t key_in_span(const struct engine *engine, uint64_t key)
{
	return identity_mix(identity_mix(key, 1), engine->span.start);
}

static struct managed_function *name_anew(struct engine *engine, const struct engine_frame *raw,
					  uint64_t time, uint64_t key)
{
	struct engine_store *store = engine->store;
	const struct managed_reader *reader = engine->file->reader;
	uint64_t failure_key =
		identity_mix(key, raw->objects[1] + (store->time >> RETRY_TIME_BITS));
	struct managed_function *function = function_cache_find(&store->sites, failure_key);
	if (function)
		return function;
	const struct engine_site *site = engine->closed
						 ? closed_access_name(engine->closed, raw, time)
						 : engine_access_name(engine->access, raw, time);
	if (site && site->span.end) {
		engine->span = site->span;
		key = key_in_span(engine, key);
		if ((function = function_cache_find(&store->sites, key)))
			return function;
	}
	store->name_time = store->time;
	function = site ? intern_site(store, reader, site)
			: g_rc_box_acquire(
				  managed_store_marker(store->managed, reader, MARKER_MISSING));
	function_cache_add(&store->sites, site ? key : failure_key, function);
	return function;
}

struct frame engine_name(struct engine *engine, const struct engine_frame *raw, uint64_t time)
{
	uint64_t key = identity_mix(
		identity_mix(identity_mix(engine->salt, raw->identity), raw->objects[0]),
		(uint64_t)raw->kind << 32 | raw->position);
	struct function_cache *sites = &engine->store->sites;
	struct managed_function *function = function_cache_find(sites, key);
	if (!function && time >= engine->span.start && time < engine->span.end)
		function = function_cache_find(sites, key_in_span(engine, key));
	return managed_site_frame(function ?: name_anew(engine, raw, time, key));
}
