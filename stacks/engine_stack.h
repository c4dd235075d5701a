/* stack_build()'s share for a process with an engine. */
#pragma once

#include "stacks/runtimes/engine/store.h"
#include "stacks/stack_build.h"

/* The engines whose usual files are mapped by the pids that @scope names. */
engine_set engines_in_scope(const struct scope *scope);

/* Finds the engines of the known processes. Call it before the first sample: a walk that comes late
 * needs to know how things stood before. Of a whole host or cgroup, it reads no memory yet. */
void engine_stack_prepare(struct stack_context *context, const struct scope *scope);

/* The engine that reads @process's stack of @time; or NULL. It is looked for among the files that
 * have an engine's usual names, before any stack has passed through it. */
struct engine *engine_stack_find(struct stack_context *context, struct process *process,
				 uint64_t time);

/* A walk's way through its engine's code. */
struct engine_stack {
	struct engine *engine;
	const struct thread_capture *thread;
	/* For frames that are named by their address. */
	code_locator *locate;
	void *locate_data;
	uint32_t steps;
};

/* Fills in the frame that a step has found at @address. Says why not, unless WALK_GOES_ON. */
enum walk_end engine_stack_name(const struct engine_stack *walk, const struct engine_frame *raw,
				uint64_t address, struct frame *frame);

/* As running_code's step(). */
bool engine_stack_step(struct engine_stack *walk, struct own_steps *steps);
