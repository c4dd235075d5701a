/* Stacks that are set aside for a crash, since the thread's own may be used up. */
#pragma once

#include <signal.h>
#include <stdbool.h>

bool spare_stacks_start(void);

/* NULL where there is no memory. */
void *spare_stack_new(void);
void *spare_stack_top(void *stack);

/* Before a handler of the program's own runs on a small signal stack of its own: has further
 * signals go to the spare one. The handler's abort() would need no room without the agent. */
void spare_stack_back_up(ucontext_t *context);
