/* Roots that only the stack shows. Whoever makes a stack for a coroutine or a thread gives its
 * first function a return address by hand: 0, a poison value, or the address of code that aborts.
 */
#pragma once

#include "stacks/unwind/walk.h"

/* Whether @frame, which @cursor has come to, is such code. */
bool bottom_is_planted_caller(const struct walk *walk, const struct cursor *cursor,
			      const struct frame *frame);

/* Whether @frame is such a first function, given that @rule leads from @cursor to no address. */
bool bottom_is_first_function(const struct walk *walk, const struct cursor *cursor,
			      const struct frame *frame, struct rule rule);
