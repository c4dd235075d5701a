/* stack_build()'s share for a process with a runtime that is read from outside. */
#pragma once

#include "stacks/runtimes/managed/store.h"
#include "stacks/stack_build.h"

/* Where @frame of @mapping lies in a runtime, that becomes the process's. */
void managed_stack_meet(struct stack_context *context, struct process *process,
			struct mapping *mapping, const struct frame *frame);

/* The same for the mapping at @index, which it resolves. */
void managed_stack_meet_mapping(struct stack_context *context, struct process *process,
				guint index);

/* Looks among the files of @process that have a runtime's usual names, before any stack has passed
 * through it. Returns whether it is now known to have one. */
bool managed_stack_find_runtime(struct stack_context *context, struct process *process);
/* For a process that has. One that cannot be read has no kind. */
struct runtime_instance managed_stack_instance(const struct process *process);

/* A rule for code without a file, if the process's runtime has made that for itself. */
bool managed_stack_propose(struct stack_context *context, const struct thread_capture *thread,
			   const struct cursor *cursor, struct proposal *proposal);

/* The stack of @depth native frames, which lie in the context's room, and of the managed ones. */
struct stack *managed_stack_finish(struct stack_context *context,
				   const struct thread_capture *thread, uint32_t depth,
				   enum walk_end end);
