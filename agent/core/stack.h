/* Copies the calling thread's stack for the reader to unwind. */
#pragma once

#include "agent/core/agent.h"

/* Learns where the main thread's stack can lie. */
void stack_start(void);
/* The same for the calling thread, which was made with a stack of @size bytes. */
void stack_start_thread(size_t size);

/* Where stacks and their guard pages may have come unseen: trusts only what the kernel has once
 * copied for the thread. */
void stack_start_late(void);

/* For the wrappers: the calling thread is about to make this range unreadable. */
PROFD_API void profd_stack_before_guard(uintptr_t start, size_t size);

/* How many bytes from @sp on are worth copying, at most @limit. */
size_t stack_extent(uint64_t sp, size_t limit);

/* Whether those bytes are known to lie in the thread's own stack. */
bool stack_is_readable(uint64_t sp, size_t size);

/* Copies up to @size bytes from @sp to behind @stack. Fills in and returns how many. */
size_t stack_copy(struct abi_stack *stack, uint32_t tid, uint64_t sp, size_t size);
