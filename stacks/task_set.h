/* The goroutines, or the asyncio tasks, of one process. */
#pragma once

#include "stacks/runtimes/tasks/reader.h"
#include "stacks/stack_context.h"

struct task_set {
	/* First, so that it finds the rest. */
	struct task_scene scene;
	const struct task_reader_type *type;
	void *reader;
	struct stack_context *context;
	/* Stands for them all in samples. */
	struct thread *holder;
	bool has_been_read, is_given_up, has_noted_limit;
};

/* An empty list of struct task_set, which it owns. */
GPtrArray *task_sets_new(void);

/* Adds a set for each runtime that @process is now seen to have. @context must outlive them. */
void task_sets_find(GPtrArray *sets, struct stack_context *context, struct process *process);

/* Brings the scene's groups up to now, and spends at most @budget of CPU time on stacks. Where
 * tasks cannot be read, it says so in a note, once. */
void task_set_read(struct task_set *set, uint64_t budget);
