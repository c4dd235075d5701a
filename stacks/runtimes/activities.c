/* Goes by the symbols of the functions that such work runs under, and else by the thread's name. */
#include "stacks/runtimes/activities.h"

#include "base/range_index.h"
#include "stacks/runtimes/engine/store.h"
#include "stacks/target/image/elf_file.h"
#include "stacks/target/image/image_source.h"

/* A linker may have folded a smaller function with others that do the same. */
#define SMALLEST_FUNCTION 48
/* The drain goes through all of it. That of Node.js has 3 MiB. */
#define LARGEST_SYMBOL_TABLE (32u << 20)
#define MOST_FUNCTIONS 16384
#define MOST_MARKERS 8

enum activity { NO_ACTIVITY, COLLECTION, COMPILATION, VM_OPERATION, ACTIVITY_COUNT };

/* Added to the activity of a thread's main loop, in which it also waits for work. */
#define IS_LOOP 0x100

/* The first rule that matches counts, and a list of them ends with no prefixes. */
struct activity_rule {
	uint32_t activity;
	const char *const *prefixes;
};

#define PREFIXES(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const struct activity_rule hotspot_functions[] = {
	{ COLLECTION | IS_LOOP,
	  PREFIXES("WorkerThread3run", "GangWorker3run", "GangWorker4loop", "GCTaskThread3run",
		   "YieldingFlexibleGangWorker4loop", "ConcurrentGCThread3run",
		   "ConcurrentMarkThread3run", "ConcurrentMarkSweepThread3run",
		   "ConcurrentG1RefineThread3run") },
	{ COMPILATION | IS_LOOP, PREFIXES("CompileBroker20compiler_thread_loop") },
	{ VM_OPERATION, PREFIXES("VM_Operation8evaluate") },
	{ 0 },
};

/* Only their doit() counts: the rest runs on the thread that asks, which then waits. */
static const struct activity_rule hotspot_operations[] = {
	{ COLLECTION, PREFIXES("VM_G1", "VM_CGC", "VM_CMS", "VM_GenCollect", "VM_Serial",
			       "VM_Parallel", "VM_CollectFor", "VM_Shenandoah", "VM_Z", "VM_X") },
	{ 0 },
};

static const struct activity_rule hotspot_threads[] = {
	{ COLLECTION,
	  PREFIXES("GC Thread#", "GC task thread", "Gang worker#", "G1 ", "CMS ", "ZWorker",
		   "ZDriver", "ZDirector", "XWorker", "XDriver", "XDirector", "Shenandoah ") },
	{ COMPILATION, PREFIXES("C1 Compiler", "C2 Compiler") },
	{ VM_OPERATION, PREFIXES("VM Thread") },
	{ 0 },
};

static const struct activity_rule v8_functions[] = {
	/* It only sets a new closure up. */
	{ NO_ACTIVITY, PREFIXES("Compiler17PostInstantiation") },
	{ COLLECTION,
	  PREFIXES("Heap14CollectGarbage", "Heap24PerformGarbageCollection",
		   "Heap23StartIncrementalMarking", "IncrementalMarking", "ConcurrentMarking",
		   "Scavenge", "Sweeper", "ArrayBufferSweeper13SweepingState", "PageEvacuationJob",
		   "PointersUpdatingJob", "YoungGenerationMarkingJob",
		   "_GLOBAL__N_119ParallelClearingJob", "MemoryAllocator8Unmapper",
		   "MemoryPool23ReleasePooledChunksTask") },
	{ COMPILATION,
	  PREFIXES("Compiler", "OptimizingCompile", "OptimizedCompilationJob",
		   "BackgroundCompileTask", "LazyCompileDispatcher7JobTask",
		   "maglev26MaglevConcurrentDispatcher", "baseline21BaselineBatchCompiler",
		   "baseline26ConcurrentBaselineCompiler", "RegExpImpl7Compile",
		   "wasm12_GLOBAL__N_120BackgroundCompileJob", "wasm19WasmCompilationUnit") },
	{ 0 },
};

struct engine_functions {
	/* Each value is a rule's activity. */
	struct range_index ranges;
	struct managed_function *markers[ACTIVITY_COUNT];
};

struct activities {
	/* Of struct engine_functions, by struct runtime_file. */
	GHashTable *files;
};

static uint32_t look_up(const struct activity_rule *rules, const char *name)
{
	for (; rules->prefixes; rules++)
		for (const char *const *prefix = rules->prefixes; *prefix; prefix++)
			if (**prefix == *name && strncmp(name, *prefix, strlen(*prefix)) == 0)
				return rules->activity;
	return NO_ACTIVITY;
}

/* The rules begin behind the namespace, and behind the length of the name that follows it. */
static uint32_t activity_of_symbol(enum runtime_kind kind, const char *name)
{
	const char *namespace = kind == RUNTIME_V8 ? "_ZN2v88internal" : "_ZN";
	if (strncmp(name, namespace, strlen(namespace)) != 0)
		return NO_ACTIVITY;
	name += strlen(namespace);
	for (int digits = 0; digits < 3 && g_ascii_isdigit(*name); digits++)
		name++;
	if (kind == RUNTIME_V8)
		return look_up(v8_functions, name);
	uint32_t operation = look_up(hotspot_operations, name);
	if (operation)
		return g_strstr_len(name, 64, "4doitEv") ? operation : NO_ACTIVITY;
	return look_up(hotspot_functions, name);
}

static void find_functions(const struct runtime_file *runtime, struct range_index *ranges)
{
	const struct elf_file *file = image_file(runtime->image);
	if (!file)
		return;
	const Elf64_Shdr *table = elf_file_section_of_type(file, SHT_SYMTAB)
					  ?: elf_file_section_of_type(file, SHT_DYNSYM);
	g_auto(file_view) symbols = { 0 }, names = { 0 };
	if (!table || table->sh_size > LARGEST_SYMBOL_TABLE ||
	    !elf_file_view_section(file, table, &symbols) ||
	    !elf_file_view_section(file, elf_file_section_at(file, table->sh_link), &names))
		return;
	Elf64_Sym symbol;
	for (size_t at = 0; at + sizeof(symbol) <= symbols.size; at += sizeof(symbol)) {
		memcpy(&symbol, symbols.bytes + at, sizeof(symbol));
		if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_name >= names.size ||
		    symbol.st_size < SMALLEST_FUNCTION || ranges->count == MOST_FUNCTIONS)
			continue;
		uint32_t activity = activity_of_symbol(runtime->reader->kind,
						       (const char *)names.bytes + symbol.st_name);
		if (activity)
			range_index_add(ranges, symbol.st_value, symbol.st_value + symbol.st_size,
					activity);
	}
}

static const struct engine_functions *functions_of(struct activities *activities,
						   struct runtime_file *file)
{
	static const char *const names[] = { [COLLECTION] = GARBAGE_COLLECTION_NAME,
					     [COMPILATION] = COMPILATION_NAME,
					     [VM_OPERATION] = VM_OPERATION_NAME };
	struct engine_functions *functions = g_hash_table_lookup(activities->files, file);
	if (functions)
		return functions;
	functions = g_new0(struct engine_functions, 1);
	find_functions(file, &functions->ranges);
	range_index_sort(&functions->ranges);
	for (int i = COLLECTION; i < ACTIVITY_COUNT; i++)
		functions->markers[i] =
			managed_marker_new(file->reader, names[i], NAME_FROM_RUNTIME);
	g_hash_table_insert(activities->files, file, functions);
	return functions;
}

static void functions_free(void *data)
{
	struct engine_functions *functions = data;
	range_index_clear(&functions->ranges);
	for (int i = COLLECTION; i < ACTIVITY_COUNT; i++)
		g_rc_box_release(functions->markers[i]);
	g_free(functions);
}

struct activities *activities_new(void)
{
	struct activities *activities = g_new(struct activities, 1);
	activities->files = g_hash_table_new_full(NULL, NULL, NULL, functions_free);
	return activities;
}

void activities_free(struct activities *activities)
{
	g_hash_table_unref(activities->files);
	g_free(activities);
}

/* Outermost first. */
struct markers {
	uint32_t count;
	struct marker {
		/* The index of the frame just outside it. */
		uint32_t level;
		enum activity activity;
	} list[MOST_MARKERS];
};

/* Only the frames inside the last of the program's count: a finalizer is the program's own time. */
static uint32_t count_inner_frames(const struct stack *stack)
{
	uint32_t count = 0;
	while (count < stack->depth && (stack->frames[count].kind != FRAME_INTERPRETED ||
					stack->frames[count].function->facts.is_stub))
		count++;
	return count;
}

static struct markers find_markers(const struct engine_functions *functions,
				   const struct runtime_file *file, const struct stack *stack,
				   const char *thread_name, bool is_asleep)
{
	struct markers markers = { 0 };
	uint32_t inner = count_inner_frames(stack), outermost = stack->depth;
	enum activity present = NO_ACTIVITY;
	for (uint32_t level = inner; level-- > 0 && markers.count < MOST_MARKERS;) {
		const struct frame *frame = &stack->frames[level];
		if (frame->image != file->image)
			continue;
		outermost = outermost < stack->depth ? outermost : level;
		const struct range *range = range_index_find(&functions->ranges, frame->offset);
		if (!range || (range->value & IS_LOOP && is_asleep) ||
		    (range->value & ~IS_LOOP) == present)
			continue;
		present = range->value & ~IS_LOOP;
		markers.list[markers.count++] = (struct marker){ level, present };
	}
	/* A thread begins with its parent's name, so the symbols are the better witness. */
	bool is_settled =
		markers.count || (functions->ranges.count && stack->end == WALK_REACHED_ROOT);
	if (is_settled || is_asleep || inner < stack->depth || outermost == stack->depth ||
	    file->reader->kind != RUNTIME_HOTSPOT)
		return markers;
	enum activity named = look_up(hotspot_threads, thread_name);
	return (struct markers){ named != NO_ACTIVITY, { { outermost, named } } };
}

struct stack *activities_mark(struct activities *activities, const struct thread *thread,
			      const struct stack *stack, bool is_asleep)
{
	const struct engine *engine = thread->process->engine;
	if (!engine || engine->layout == LAYOUT_UNKNOWN)
		return NULL;
	const struct engine_functions *functions = functions_of(activities, engine->file);
	struct markers markers =
		find_markers(functions, engine->file, stack, thread->name, is_asleep);
	if (!markers.count)
		return NULL;
	uint32_t depth = 0;
	g_autofree struct frame *frames = g_new(struct frame, stack->depth + markers.count);
	for (uint32_t level = 0; level < stack->depth; level++) {
		if (markers.count && markers.list[markers.count - 1].level == level)
			frames[depth++] = managed_site_frame(
				functions->markers[markers.list[--markers.count].activity]);
		frames[depth++] = stack->frames[level];
	}
	struct stack *marked = stack_hold_functions(stack_new(frames, depth, stack->end));
	marked->gil = stack->gil;
	return marked;
}
