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

/* A stack that does not check out has no frames, and is marked as truncated. */
struct stack *parked_stack_walk(struct parked_stack *parked, struct task_scene *scene);

/* Whether it runs nothing but the runtime. Go's own goroutine profile leaves those out too. */
bool parked_stack_is_runtimes_own(const struct stack *stack);
