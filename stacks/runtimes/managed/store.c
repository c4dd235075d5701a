/* Keeps files by their images, and functions by their identities. */
#include "stacks/runtimes/managed/store.h"

#include <string.h>

#include "stacks/runtimes/managed/function_cache.h"

#define GENERATION_BYTES (1u << 20)
#define LARGEST_LINE_TABLE (256u << 10)
/* A target can make any number of functions from one table. Past this much before the store can
 * age, they get no lines. */
#define MOST_YOUNG_BYTES (16u << 20)

struct managed_store {
	runtime_detector *detect;
	/* Of struct runtime_file or NULL, by image. */
	GHashTable *files;
	/* By identity. */
	struct function_cache functions;
	uint32_t generation;
	/* Keeps a target from choosing hashes. */
	uint64_t seed;
	struct managed_function *markers[RUNTIME_KINDS][MANAGED_MARKERS];
	/* NULL until a thread is read. */
	uint64_t *guesses;
};

static void runtime_file_free(void *data)
{
	struct runtime_file *file = data;
	if (!file)
		return;
	g_clear_pointer(&file->loop_parts, g_array_unref);
	g_clear_pointer(&file->collector, g_array_unref);
	g_free(file->data);
	g_free(file);
}

struct managed_store *managed_store_new(runtime_detector *detect)
{
	struct managed_store *store = g_new(struct managed_store, 1);
	*store = (struct managed_store){
		.detect = detect,
		.files = g_hash_table_new_full(NULL, NULL, NULL, runtime_file_free),
		.seed = (uint64_t)g_random_int() << 32 | g_random_int(),
	};
	function_cache_init(&store->functions);
	return store;
}

void managed_store_free(struct managed_store *store)
{
	for (int kind = 0; kind < RUNTIME_KINDS; kind++)
		for (int marker = 0; marker < MANAGED_MARKERS; marker++)
			g_clear_pointer(&store->markers[kind][marker], g_rc_box_release);
	g_hash_table_unref(store->files);
	function_cache_clear(&store->functions);
	g_free(store->guesses);
	g_free(store);
}

struct runtime_file *managed_store_file(struct managed_store *store, struct image *image)
{
	void *known;
	if (g_hash_table_lookup_extended(store->files, image, NULL, &known))
		return known;
	const struct image_facts *facts = image_facts(image);
	struct runtime_file file = {
		.image = image,
		.instance = { .code_start = facts->code_start.value,
			      .code_size = facts->code_end.value - facts->code_start.value },
	};
	known = !facts->problem && store->detect(image, &file) ? g_memdup2(&file, sizeof(file))
							       : NULL;
	g_hash_table_insert(store->files, image, known);
	return known;
}

const char *runtime_file_cure(const struct runtime_file *file)
{
	static const char *const cures[RUNTIME_KINDS] = {
		[RUNTIME_HOTSPOT] = "Use a later profd, or run `jcmd PID Compiler.perfmap` before "
				    "the recording ends.",
		[RUNTIME_V8] = "Use a later profd, or start it with `node --perf-basic-prof`.",
	};
	return cures[file->reader->kind] ?: "Use another build of it, or a later profd.";
}

void runtime_file_note_problem(struct runtime_file *file, const char *problem, struct notes *notes)
{
	if (!file->has_noted_problem)
		notes_add(
			notes,
			"%s's functions are missing, and stacks are native ones: profd cannot read "
			"%s, since %s.\n%s",
			file->reader->title, image_facts(file->image)->path, problem,
			runtime_file_cure(file));
	file->has_noted_problem = true;
}

static bool has_room(const struct managed_store *store)
{
	return store->functions.young_bytes < MOST_YOUNG_BYTES;
}

struct managed_function *managed_store_find(struct managed_store *store, uint64_t identity)
{
	return function_cache_find(&store->functions, identity);
}

/* Whether @now is the code of which a walk has read all or some, as @earlier. */
static bool is_same_code(const struct managed_code *earlier, const struct managed_code *now)
{
	for (enum code_part_name name = 0; name < CODE_PARTS; name++) {
		const struct code_part *a = &earlier->parts[name], *b = &now->parts[name];
		if (a->address != b->address || (a->width && a->size != b->size))
			return false;
		if (a->width && !a->is_hashed && a->hash != b->hash)
			return false;
		if (a->width && a->is_hashed &&
		    (!b->is_hashed || a->start != b->start ||
		     memcmp(code_part_bytes(earlier, name), code_part_bytes(now, name), a->size)))
			return false;
	}
	return earlier->first_line == now->first_line;
}

/* BPF cannot read a page that is not in memory, and sends only so much of a line table. */
static struct managed_function *read_again(struct managed_store *store,
					   const struct managed_reader *reader,
					   const struct managed_walk *walk,
					   struct target_memory *live)
{
	g_autofree struct managed_walk *again = g_new0(struct managed_walk, 1);
	again->instance = walk->instance;
	again->user_salt = walk->user_salt;
	again->process_salt = walk->process_salt;
	struct managed_source source = { .memory = live };
	if (!reader->read_code(again, &source, walk->code.address) ||
	    !is_same_code(&walk->code, &again->code))
		return NULL;
	const struct code_part *table = &again->code.parts[CODE_LINES];
	size_t size = MIN(table->size, LARGEST_LINE_TABLE);
	store->functions.young_bytes += size;
	g_autofree uint8_t *lines = g_malloc(size + 1);
	if (!target_memory_read(live, table->address + table->start, lines, size))
		return NULL;
	return managed_function_new(reader, walk->instance.version, &again->code, lines, size,
				    store->seed);
}

void managed_store_add_copy(struct managed_store *store, const struct managed_reader *reader,
			    uint16_t version, const struct managed_code *code, const uint8_t *lines,
			    size_t lines_size)
{
	if (managed_store_find(store, code->identity))
		return;
	struct managed_function *function = managed_function_new(
		reader, version, code, lines, has_room(store) ? lines_size : 0, store->seed);
	if (function)
		function_cache_add(&store->functions, code->identity, function);
}

void managed_store_add(struct managed_store *store, const struct managed_reader *reader,
		       const struct managed_walk *walk, size_t lines_size,
		       struct target_memory *live)
{
	const struct managed_code *code = &walk->code;
	if (managed_store_find(store, code->identity))
		return;
	bool is_whole = lines_size == code->parts[CODE_LINES].size;
	for (enum code_part_name name = 0; name < CODE_PARTS; name++)
		is_whole &= code->parts[name].width != 0;
	struct managed_function *function = is_whole || !live || !has_room(store)
						    ? NULL
						    : read_again(store, reader, walk, live);
	if (function)
		function_cache_add(&store->functions, code->identity, function);
	else
		managed_store_add_copy(store, reader, walk->instance.version, code,
				       lines_size ? code_part_bytes(code, CODE_LINES) : NULL,
				       lines_size);
}

struct managed_function *managed_store_marker(struct managed_store *store,
					      const struct managed_reader *reader,
					      enum managed_marker marker)
{
	struct managed_function **kept = &store->markers[reader->kind][marker];
	if (!*kept && marker == MARKER_COLLECTION) {
		*kept = managed_marker_new(reader, "[garbage collection]", NAME_FROM_RUNTIME);
	} else if (!*kept) {
		g_autofree char *name = g_strdup_printf("[%s frames missing]", reader->title);
		*kept = managed_marker_new(reader, name, NAME_MADE_UP);
	}
	return *kept;
}

void managed_store_age(struct managed_store *store)
{
	store->generation += function_cache_age(&store->functions, GENERATION_BYTES);
}

uint32_t managed_store_generation(const struct managed_store *store)
{
	return store->generation;
}

void managed_store_read_thread(struct managed_store *store, const struct managed_reader *reader,
			       struct managed_walk *walk, struct target_memory *memory,
			       pid_t own_tid, struct managed_frame *frames, uint32_t room)
{
	store->guesses = store->guesses ?: g_new0(uint64_t, STATE_GUESSES);
	struct managed_source source = { memory, own_tid, store->guesses };
	struct managed_thread *thread = &walk->thread;
	walk->user_salt = store->seed;
	walk->state = managed_guess_state(&source, walk);
	managed_walk_start(walk);
	reader->begin(walk, &source);
	uint32_t mark = 0;
	for (uint32_t steps = MOST_MANAGED_THREADS + 2 * room; steps; steps--) {
		enum managed_step step = reader->step(walk, &source);
		if (step == MANAGED_HAS_ENDED)
			return;
		if (step != MANAGED_HAS_FRAME)
			continue;
		if (thread->count == room) {
			thread->end = MANAGED_TOO_DEEP;
			return;
		}
		frames[thread->count++] = walk->frame;
		/* A chain that loops comes back to a mark that moves at each power of two. */
		if (thread->count > 1 && walk->frame.address == mark) {
			thread->end = MANAGED_TOO_DEEP;
			return;
		}
		if (!(thread->count & (thread->count - 1)))
			mark = walk->frame.address;
		const struct code_part *lines = &walk->code.parts[CODE_LINES];
		if (walk->frame.identity)
			managed_store_add(store, reader, walk, lines->is_hashed ? lines->size : 0,
					  memory);
	}
	thread->end = MANAGED_BROKEN;
}
