/* The main stack ends at its limit, and any other where glibc's record of the thread says. */
#include "collectors/inject/stack_room.h"

#include <stdlib.h>

/* glibc's struct pthread lies at the top of the thread's stack, on either side of its thread
 * pointer, and is smaller than this. */
#define THREAD_RECORD_REACH 2304
#define FARTHEST_FROM_TOP (64 << 10)

struct region {
	uint64_t start, end, end_of_previous;
	bool is_main_stack;
};

static bool find_region(const char *maps, uint64_t address, struct region *region)
{
	*region = (struct region){ 0 };
	for (const char *line = maps, *end; line && (end = strchr(line, '\n')); line = end + 1) {
		char *at;
		region->end_of_previous = region->end;
		region->start = strtoull(line, &at, 16);
		region->end = strtoull(at + 1, &at, 16);
		if (address >= region->end)
			continue;
		g_autofree char *text = g_strndup(at, end - at);
		region->is_main_stack = !strchr(text, '/') && g_str_has_suffix(text, " [stack]");
		return address >= region->start;
	}
	return false;
}

static uint64_t main_stack_bottom(pid_t pid, const struct region *stack)
{
	/* The kernel lets it grow no nearer to the next mapping. */
	uint64_t bottom = stack->end_of_previous + 256 * (uint64_t)getpagesize();
	static const char label[] = "\nMax stack size";
	g_autofree char *limits = procfs_read(NULL, "%d/limits", pid);
	const char *line = limits ? strstr(limits, label) : NULL;
	if (!line)
		return stack->start;
	/* "unlimited" reads as 0. */
	uint64_t limit = strtoull(line + strlen(label), NULL, 10);
	if (limit && limit < stack->end)
		bottom = MAX(bottom, stack->end - limit);
	return MIN(bottom, stack->start);
}

/* The record has the stack's start, its size and the size of its guard in a row, at a place that
 * differs between versions. 0 where it tells of no stack that holds @sp. */
static uint64_t thread_stack_bottom(struct target_memory *memory, uint64_t pointer, uint64_t sp)
{
	uint64_t words[2 * THREAD_RECORD_REACH / sizeof(uint64_t)], bottom = 0;
	size_t size = memory->read(memory, pointer - THREAD_RECORD_REACH, words, sizeof(words));
	for (size_t i = 0; i + 2 < size / sizeof(*words); i++) {
		uint64_t start = words[i], length = words[i + 1], guard = words[i + 2];
		if (start && start < sp && sp < pointer && length < start && guard < length &&
		    start + length - pointer < FARTHEST_FROM_TOP)
			bottom = MAX(bottom, start + guard);
	}
	return bottom;
}

enum obstacle stack_room_check(struct inject_target *target, const char *maps,
			       const struct registers *registers)
{
	uint64_t sp = registers->values[REGISTER_SP];
	struct region region;
	if (!find_region(maps, sp, &region))
		return OBSTACLE_OTHER_STACK;
	uint64_t bottom = region.start;
	if (region.is_main_stack) {
		bottom = main_stack_bottom(target->pid, &region);
	} else if (registers->thread_pointer) {
		uint64_t own =
			thread_stack_bottom(&target->memory.memory, registers->thread_pointer, sp);
		if (!own)
			return OBSTACLE_OTHER_STACK;
		bottom = MAX(bottom, own);
	}
	return sp >= bottom + STACK_ROOM ? OBSTACLE_NONE : OBSTACLE_SMALL_STACK;
}
