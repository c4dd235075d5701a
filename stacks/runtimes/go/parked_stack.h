/* Walks the stack of a goroutine that no thread is running. */
#pragma once

#include "stacks/runtimes/tasks/reader.h"

struct parked_stack {
	/* Where it will go on, and the bounds of its stack. */
	uint64_t sp, ip, low, high;
	/* Of that stack, from the stack pointer on. It may end below the top. */
	struct memory_range copy;
	/* Set by a walk that has read the live process, as under a callback from C. */
	bool has_left_copy;
};

#define CHECKED_FRAMES 512

/* Remembers the frames that have checked out, since that takes longer than the walk. */
struct parked_walker {
	struct task_scene *scene;
	struct checked_frame {
		struct image *image;
		uint64_t offset;
		bool is_behind_call, is_in_runtime;
	} checked[CHECKED_FRAMES];
};

/* A stack that does not check out has no frames, and is marked as truncated. NULL for one that
 * runs nothing but the runtime, which Go's own goroutine profile leaves out too. */
struct stack *parked_stack_walk(struct parked_walker *walker, struct parked_stack *parked);
