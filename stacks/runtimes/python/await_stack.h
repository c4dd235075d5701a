/* Names the frames of a chain of awaits, with the functions that threads' stacks have. */
#pragma once

#include "stacks/runtimes/python/await_chain.h"
#include "stacks/runtimes/tasks/reader.h"

struct await_namer;

/* The arguments must outlive it. */
struct await_namer *await_namer_new(struct task_scene *scene, const struct python_objects *objects);
void await_namer_free(struct await_namer *namer);

/* Before each reading of the process's tasks. */
void await_namer_begin_round(struct await_namer *namer);

/* For a @chain that has ended in @end. Confirm the chain afterwards: only then was its code alive.
 * Where a frame has no name, the stack has only a marker. */
struct stack *await_namer_build(struct await_namer *namer, const struct await_chain *chain,
				enum chain_end end);

/* The function of asyncio that the program has called to wait, or else the kind of future. */
const char *await_reason(const struct stack *stack, const struct await_chain *chain);
