/* Marks where an engine works for itself: in its garbage collector, its compilers, or an operation
 * of the JVM. It belongs to one thread. */
#pragma once

#include "stacks/stack.h"
#include "stacks/target/process.h"

struct activities;

struct activities *activities_new(void);
void activities_free(struct activities *activities);

/* A copy of @thread's @stack with markers such as "[compilation]" among its frames; NULL if it
 * needs none. The first call for an engine's file reads its symbols. */
struct stack *activities_mark(struct activities *activities, const struct thread *thread,
			      const struct stack *stack, bool is_asleep);
