/* A segment's stacks as --frames and --hide show them. */
#pragma once

#include "analysis/profile/frame_view.h"
#include "analysis/profile/segment.h"

/* A stack of which a view shows nothing, and one of which --hide leaves nothing. */
#define STACK_ALL_HIDDEN UINT32_MAX
#define STACK_HIDDEN_BY_NAME (UINT32_MAX - 1)

struct stack_views {
	/* The same segment, but with further stacks and frames, which lack the hidden frames. */
	struct segment segment;
	/* Whether all views can be asked for. Rows from a segment without managed frames do not
	 * need them: see row_views.h. */
	bool has_all;
	/* By view and stack; NULL for a view that is not needed, or hides nothing. */
	uint32_t *stacks[VIEW_COUNT];
	bool owns_stacks, owns_frames;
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
