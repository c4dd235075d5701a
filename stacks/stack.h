/* The frames of a thread at one instant. */
#pragma once

#include <glib.h>

#include "stacks/frame.h"
#include "stacks/unwind/rule.h"

/* What a thread has to do with its interpreter's global lock. */
enum gil_state { GIL_UNKNOWN, GIL_RELEASED, GIL_HELD, GIL_AWAITED };

/* Immutable, and shared as a GRcBox, which stack_unref() releases. */
typedef struct stack {
	struct sink_memo memo;
	enum walk_end end;
	enum gil_state gil;
	uint32_t depth;
	bool holds_functions;
	/* Innermost first: the kernel's, then the program's. */
	struct frame frames[];
} stack;

static inline void stack_clear(void *data)
{
	struct stack *stack = data;
	for (uint32_t i = 0; stack->holds_functions && i < stack->depth; i++)
		if (stack->frames[i].kind == FRAME_INTERPRETED)
			g_rc_box_release(stack->frames[i].function);
}

static inline void stack_unref(struct stack *stack)
{
	g_rc_box_release_full(stack, stack_clear);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(stack, stack_unref)

/* None of @frames is interpreted. */
static inline struct stack *stack_new(const struct frame *frames, uint32_t depth, enum walk_end end)
{
	struct stack *stack = g_rc_box_alloc(sizeof(*stack) + depth * sizeof(*frames));
	*stack = (struct stack){ .end = end, .depth = depth };
	if (depth)
		memcpy(stack->frames, frames, depth * sizeof(*frames));
	return stack;
}

/* For a new one, of which some frames are interpreted after all. */
static inline struct stack *stack_hold_functions(struct stack *stack)
{
	for (uint32_t i = 0; !stack->holds_functions && i < stack->depth; i++)
		if (stack->frames[i].kind == FRAME_INTERPRETED)
			(void)g_rc_box_acquire(stack->frames[i].function);
	stack->holds_functions = true;
	return stack;
}
