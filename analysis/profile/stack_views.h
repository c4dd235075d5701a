/* A segment's stacks as --frames shows them. */
#pragma once

#include "analysis/profile/frame_view.h"
#include "analysis/profile/segment.h"

/* A stack of which a view shows nothing. */
#define STACK_ALL_HIDDEN UINT32_MAX

struct stack_views {
	/* The same segment, but with further stacks, which lack the hidden frames. */
	struct segment segment;
	/* Whether all views can be asked for. Rows from a segment without managed frames do not
	 * need them: see row_views.h. */
	bool has_all;
	/* By view and stack; NULL for a view that is not needed, or hides nothing. */
	uint32_t *stacks[VIEW_COUNT];
	bool owns_stacks;
};

/* @segment must not change while the views live. */
struct stack_views *stack_views_new(const struct segment *segment, struct frame_choice choice);
void stack_views_free(struct stack_views *views);

/* What @view shows of @stack. */
static inline uint32_t stack_views_find(const struct stack_views *views, enum frame_view view,
					uint32_t stack)
{
	return views->stacks[view] ? views->stacks[view][stack] : stack;
}
