/* The frames of a thread at one instant. */
#pragma once

#include <glib.h>

#include "stacks/frame.h"
#include "stacks/unwind/rule.h"

/* What a thread has to do with its interpreter's global lock. */
enum gil_state { GIL_UNKNOWN, GIL_RELEASED, GIL_HELD, GIL_AWAITED };

/* Immutable, and shared as a GRcBox. */
typedef struct stack {
	struct sink_memo memo;
	enum walk_end end;
	enum gil_state gil;
	uint32_t depth;
	/* Innermost first: the kernel's, then the program's. */
	struct frame frames[];
} stack;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(stack, g_rc_box_release)

static inline struct stack *stack_new(const struct frame *frames, uint32_t depth, enum walk_end end)
{
	struct stack *stack = g_rc_box_alloc(sizeof(*stack) + depth * sizeof(*frames));
	*stack = (struct stack){ .end = end, .depth = depth };
	if (depth)
		memcpy(stack->frames, frames, depth * sizeof(*frames));
	return stack;
}
