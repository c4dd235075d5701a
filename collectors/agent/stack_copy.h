/* The stack that an agent has copied, as the unwinder reads it. */
#pragma once

#include "agent/abi/layout.h"
#include "stacks/unwind/stack_memory.h"

struct stack_copy {
	/* First, so that its fetch() finds the rest. */
	struct stack_memory memory;
	/* The thread's stack; and under cgo, the goroutine's and the bounds in its record. */
	struct stack_memory parts[3];
};

/* @copy points into @stack, whose size has been checked, and whose bytes are untrusted. */
void stack_copy_open(struct stack_copy *copy, const struct abi_stack *stack);
