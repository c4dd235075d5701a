/* Copies the stack of the goroutine that has called the running C code. */
#pragma once

#include "agent/core/agent.h"

/* For the wrappers: the program sets @action for SIGURG, as Go's runtime does at its start. */
PROFD_API void profd_go_stack_learn(const struct sigaction *action);

/* Whether it has. */
bool go_stack_is_known(void);

/* Fills in @goroutine, and returns how many bytes it adds to a stack: at most @room, and 0 where Go
 * has not called this code. */
size_t go_stack_find(struct abi_goroutine *goroutine, uint32_t tid, size_t room);

/* Adds those bytes to @stack, if they can be read. */
void go_stack_append(struct abi_stack *stack, uint32_t tid, struct abi_goroutine goroutine);
