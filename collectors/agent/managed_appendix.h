/* Checks the managed frames at the end of an event's stack, and keeps the functions beside them. */
#pragma once

#include "agent/abi/managed.h"
#include "stacks/runtimes/managed/store.h"

struct managed_appendix {
	struct managed_thread thread;
	struct managed_frame *frames;
	/* How many of the stack's bytes lie before it. */
	uint64_t stack_size;
	/* Some frame's function is not in the store. */
	bool lacks_names;
};

/* The size of @stack has been checked, and its bytes are untrusted. The secret @salt keeps one
 * agent's identities from all others in @store. False where there are no frames to believe;
 * `stack_size` holds either way. */
bool managed_appendix_read(struct managed_appendix *appendix, const struct abi_stack *stack,
			   struct managed_store *store, uint64_t salt);

void managed_appendix_clear(struct managed_appendix *appendix);
