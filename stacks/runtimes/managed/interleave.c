/* A run of managed frames goes just inside the native frame that holds its address. Names would
 * mislead: compilers split the main loop, and some builds have a function for each instruction. */
#include "stacks/runtimes/managed/interleave.h"

#include "stacks/runtimes/managed/native_parts.h"

/* A step over more than this has led to another stack. */
#define LARGEST_NATIVE_FRAME (1u << 20)
#define LOOP_PROLOGUE 128u
#define NOWHERE UINT32_MAX

struct run {
	uint32_t first, end;
	/* The index of the native frame that runs it; their count where the walk has missed that.
	 */
	uint32_t level;
};

struct placing {
	const struct interleaving *input;
	struct run *runs;
	uint32_t run_count;
	/* Frames are missing outside the last run. */
	bool is_cut;

	struct frame *frames;
	uint32_t count, room;
	bool is_full, lacks_frames;
};

static bool is_loop(const struct interleaving *input, uint32_t level)
{
	return main_loop_holds(input->file, &input->native[level]);
}

/* How many frames come before the first that repeats. */
static uint32_t count_distinct(const struct managed_frame *frames, uint32_t count)
{
	/* A chain that loops has come round to its last frame before. */
	uint32_t period = 1;
	while (period < count && frames[count - 1 - period].address != frames[count - 1].address)
		period++;
	uint32_t first = 0;
	while (first + period < count && frames[first].address != frames[first + period].address)
		first++;
	return MIN(first + period, count);
}

static uint32_t level_of_address(const struct interleaving *input, uint32_t address, uint32_t from)
{
	const struct frame *native = input->native;
	uint32_t count = input->native_count;
	for (uint32_t turn = 0; turn < count; turn++) {
		uint32_t i = (from + turn) % count;
		if (i + 1 == count || !frame_has_sp(&native[i]) || !frame_has_sp(&native[i + 1]))
			continue;
		uint32_t size = native[i + 1].sp - native[i].sp;
		if (size > LARGEST_NATIVE_FRAME || address - native[i].sp >= size)
			continue;
		/* A chain of frame pointers may have left the runtime's frame out. */
		return native[i].image == input->file->image || input->is_chain ? i : NOWHERE;
	}
	if (input->native_end == WALK_REACHED_ROOT)
		return NOWHERE;
	bool is_in_last = count && is_loop(input, count - 1) &&
			  address - native[count - 1].sp < SMALLEST_PAGE;
	return count - is_in_last;
}

static uint32_t next_loop(const struct interleaving *input, uint32_t level)
{
	while (level < input->native_count && !is_loop(input, level))
		level++;
	return level;
}

/* For a runtime in which each frame of the main loop runs one managed frame. */
static void pair_with_loops(struct placing *placing, uint32_t count)
{
	const struct interleaving *input = placing->input;
	uint32_t level = next_loop(input, 0), loops = 0;
	for (uint32_t i = level; i < input->native_count; i++)
		loops += is_loop(input, i);
	bool has_all_loops = input->native_end == WALK_REACHED_ROOT && !input->is_chain;
	if (has_all_loops && (!loops || (loops != count && input->thread->may_be_anothers))) {
		placing->is_cut = true;
		return;
	}
	/* The innermost has not yet linked its frame in, or has unlinked it. */
	if (has_all_loops && loops == count + 1 && !placing->is_cut)
		level = next_loop(input, level + 1);
	for (uint32_t i = 0; i < count; i++) {
		placing->runs[placing->run_count++] = (struct run){ i, i + 1, level };
		uint32_t next = next_loop(input, MIN(level + 1, input->native_count));
		/* A generator that is thrown into has no loop of its own. */
		if (next < input->native_count || !has_all_loops)
			level = next;
	}
}

/* A loop may link its run in before it fills it, which then holds the frames of an earlier call. */
static bool is_entering(const struct interleaving *input, uint32_t level)
{
	const struct frame *native = input->native;
	return level < input->native_count && (!level || native[level - 1].kind == FRAME_KERNEL) &&
	       native[level].image == input->file->image &&
	       native[level].offset - input->file->loop.start <
		       MIN(input->file->loop.size, LOOP_PROLOGUE);
}

static void place_by_addresses(struct placing *placing, uint32_t count)
{
	const struct interleaving *input = placing->input;
	const struct managed_frame *frames = input->frames;
	for (uint32_t first = 0, end, level = 0; first < count; first = end) {
		for (end = first + 1; end < count && !frames[end - 1].sp;)
			end++;
		uint64_t sp = frames[end - 1].sp;
		/* A run that leads nowhere may be of frames that have returned. */
		if (!sp && placing->is_cut && !input->has_crashed_in_callee)
			return;
		struct run run = { first, end,
				   sp ? level_of_address(input, (uint32_t)sp, level)
				      : next_loop(input, level) };
		/* It is stale, or another thread's, and so is all that it leads to. */
		if (run.level == NOWHERE) {
			placing->is_cut = true;
			return;
		}
		level = MIN(run.level + 1, input->native_count);
		if (is_entering(input, run.level))
			continue;
		/* Only the runs of several subinterpreters can come out of order. */
		uint32_t at = placing->run_count++;
		for (; at && placing->runs[at - 1].level > run.level; at--)
			placing->runs[at] = placing->runs[at - 1];
		placing->runs[at] = run;
	}
}

static void place_runs(struct placing *placing)
{
	const struct interleaving *input = placing->input;
	uint32_t count = input->thread->count;
	if (input->thread->end == MANAGED_TOO_DEEP)
		count = count_distinct(input->frames, count);
	placing->is_cut = input->thread->end == MANAGED_BROKEN || count < input->thread->count;
	if (count && input->frames[0].sp == IN_NEXT_LOOP)
		pair_with_loops(placing, count);
	else
		place_by_addresses(placing, count);
}

static void add(struct placing *placing, struct frame frame)
{
	placing->is_full |= placing->count == placing->room;
	if (!placing->is_full)
		placing->frames[placing->count++] = frame;
}

static void add_marker(struct placing *placing, enum managed_marker marker)
{
	const struct interleaving *input = placing->input;
	add(placing, managed_function_frame(
			     managed_store_marker(input->store, input->file->reader, marker), 0));
}

static void add_missing(struct placing *placing)
{
	add_marker(placing, MARKER_MISSING);
	placing->lacks_frames = true;
}

static void add_run(struct placing *placing, const struct run *run)
{
	const struct interleaving *input = placing->input;
	/* Compiled code stores its position only before it calls what may run other code. */
	bool is_stale = run == placing->runs && run->level &&
			input->native[run->level - 1].kind == FRAME_JIT;
	for (uint32_t i = run->first; i < run->end; i++) {
		const struct managed_frame *frame = &input->frames[i];
		if (!frame->identity)
			continue;
		struct managed_function *function =
			managed_store_find(input->store, frame->identity);
		if (function)
			add(placing, managed_function_frame(function, is_stale ? INT32_MAX
									       : frame->position));
		else
			add_missing(placing);
		is_stale = false;
	}
}

/* A fiber's chain ends at its own root, though it runs on top of the frames that started it. */
static bool starts_fiber(const struct interleaving *input, uint32_t level)
{
	const struct image *image = input->native[level].image;
	const char *library = input->file->reader->fiber_library;
	return image && image != input->file->image && library &&
	       strstr(image_facts(image)->path, library);
}

/* The level of the native frame outside which one marker stands for all that is missing. */
static uint32_t level_of_cut(const struct placing *placing)
{
	const struct interleaving *input = placing->input;
	uint32_t last = placing->run_count ? placing->runs[placing->run_count - 1].level : NOWHERE;
	uint32_t first = placing->run_count ? last + 1 : 0;
	uint32_t cut = placing->is_cut ? last : NOWHERE, loops = 0;
	for (uint32_t i = first; i < input->native_count; i++) {
		if (is_loop(input, i)) {
			cut = i;
			loops++;
		}
	}
	if (placing->is_cut || !loops || !input->thread || input->thread->end != MANAGED_WHOLE)
		return cut;
	/* One loop may be between frames. */
	for (uint32_t level = first, spare = !placing->run_count; level <= cut; level++) {
		if (starts_fiber(input, level))
			break;
		if (is_loop(input, level) && !spare--)
			return cut;
	}
	return NOWHERE;
}

/* The level of the collector's outermost frame. The runtime's flag does not tell which thread
 * collects, and others run meanwhile. */
static uint32_t level_of_collection(const struct interleaving *input)
{
	if (!input->thread || !input->thread->is_collecting)
		return NOWHERE;
	collector_find(input->file, input->rules);
	for (uint32_t level = input->native_count; level-- > 0;)
		if (collector_holds(input->file, &input->native[level]))
			return level;
	return NOWHERE;
}

static uint32_t level_of_outermost_run(const struct interleaving *input)
{
	uint32_t count = input->thread->count, level = 0;
	uint64_t sp = input->frames[count - 1].sp;
	if (sp != IN_NEXT_LOOP)
		return level_of_address(input, (uint32_t)sp, 0);
	while ((level = next_loop(input, level)) < input->native_count && --count)
		level++;
	return level;
}

static bool is_fiber_root(const struct runtime_file *file, const struct frame *frame)
{
	return frame->image == file->fiber_image &&
	       frame->offset - file->fiber_root.start < file->fiber_root.size;
}

/* Only managed frames tell a fiber's start from a switch, so it is kept for fibers without any. */
static uint32_t level_of_fiber_root(const struct interleaving *input)
{
	struct runtime_file *file = input->file;
	for (uint32_t level = input->thread->count ? level_of_outermost_run(input) : 0;
	     level < input->native_count; level++) {
		const struct frame *frame = &input->native[level];
		if (is_fiber_root(file, frame))
			return level;
		if (!input->thread->count || !starts_fiber(input, level))
			continue;
		const struct range *function =
			image_unwind_entry(frame->image, (struct file_address){ frame->offset });
		file->fiber_root = function ? *function : (struct range){ 0 };
		file->fiber_image = frame->image;
		return level;
	}
	return NOWHERE;
}

/* Beyond the frame that has started a fiber lies whatever has last used that stack. */
static void end_at_fiber(struct interleaving *input)
{
	uint32_t root = input->thread && input->thread->end == MANAGED_WHOLE
				? level_of_fiber_root(input)
				: NOWHERE;
	if (root == NOWHERE)
		return;
	input->native_count = root + 1;
	input->native_end = WALK_REACHED_ROOT;
}

enum walk_end interleave(const struct interleaving *given, struct frame *frames, uint32_t room,
			 uint32_t *count, bool *lacks_frames)
{
	struct interleaving rooted = *given, *input = &rooted;
	main_loop_find_parts(input->file, input->rules);
	end_at_fiber(input);
	const struct managed_thread *thread = input->thread;
	g_autofree struct run *runs = g_new(struct run, thread ? thread->count : 0);
	struct placing placing = { input, runs, .frames = frames, .room = room };
	if (thread)
		place_runs(&placing);
	bool is_too_deep = thread && thread->end == MANAGED_TOO_DEEP && !placing.is_cut;
	uint32_t cut = level_of_cut(&placing), next = 0, loops = 0;
	uint32_t collection = level_of_collection(input);

	for (uint32_t level = 0; level <= input->native_count; level++) {
		bool is_last = level == input->native_count;
		bool has_run = next < placing.run_count && runs[next].level == level;
		while (next < placing.run_count && runs[next].level == level)
			add_run(&placing, &runs[next++]);
		if (has_run && is_too_deep && next == placing.run_count) {
			placing.is_full = true;
			break;
		}
		/* The innermost may be between frames. */
		if (!is_last && is_loop(input, level) && loops++ && !has_run &&
		    next < placing.run_count)
			add_missing(&placing);
		if (!is_last)
			add(&placing, input->native[level]);
		if (level == collection)
			add_marker(&placing, MARKER_COLLECTION);
		if (level == cut)
			add_missing(&placing);
	}
	*count = placing.count;
	*lacks_frames = placing.lacks_frames;
	return placing.is_full ? WALK_TOO_DEEP : input->native_end;
}
