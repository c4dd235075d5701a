/* Stacks that are set aside for a crash, since the thread's own may be used up. */
#pragma once

#include <stdbool.h>

bool spare_stacks_start(void);

/* NULL where there is no memory. */
void *spare_stack_new(void);
void *spare_stack_top(void *stack);
