/* The stack that an agent has copied, as the unwinder reads it. */
#pragma once

#include "agent/abi/layout.h"
#include "stacks/target/memory.h"

/* @copy points into @stack, whose size has been checked, and whose bytes are untrusted. */
struct target_memory *stack_copy_open(struct copied_memory *copy, const struct abi_stack *stack);
