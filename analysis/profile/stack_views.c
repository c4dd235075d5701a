/* One pass over the tree of stacks for each view, since callers come before their callees. */
#include "analysis/profile/stack_views.h"

#include "analysis/profile/blame_markers.h"
#include "analysis/profile/hidden_frames.h"

struct judgement {
	/* An enum frame_role: that of the stack's innermost frame. */
	uint8_t role;
	bool has_interpreted_frame;
	/* It ends in Python, or in code that Python has compiled. */
	bool is_in_python;
};

static bool has_managed_frames(const struct segment *segment)
{
	for (uint32_t id = 1; id < segment->frames->len; id++) {
		Profd__V1__FrameKind kind = SEGMENT_ENTRY(segment, frame, id)->kind;
		if (kind == PROFD__V1__FRAME_KIND__FRAME_KIND_JIT ||
		    kind == PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED)
			return true;
	}
	return false;
}

static bool has_runtime(const struct segment *segment)
{
	for (uint32_t id = 1; id < segment->mappings->len; id++)
		if (*g_array_index(segment->mappings, struct stream_mapping, id).runtime)
			return true;
	return false;
}

static struct judgement judge_stack(const struct segment *segment,
				    const struct segment_stack *stack, struct judgement caller)
{
	const struct segment_frame *frame = SEGMENT_ENTRY(segment, frame, stack->frame);
	const struct stream_mapping *mapping =
		&g_array_index(segment->mappings, struct stream_mapping, frame->mapping);
	/* Every view shows it, as it does the mark of truncation. */
	if (g_str_equal(mapping->path, BLAME_MAPPING))
		return (struct judgement){ ROLE_TRUNCATED, caller.has_interpreted_frame, false };
	/* Python's JIT and its trampolines for perf run what its frames name already. */
	bool is_pythons_code =
		frame->kind == PROFD__V1__FRAME_KIND__FRAME_KIND_JIT && caller.is_in_python;
	struct frame_nature nature = {
		frame->kind,
		frame->line_count && frame->source >= NAME_FROM_SYMBOL_TABLE,
		*mapping->runtime || is_pythons_code || segment_traits(segment, frame) & TRAIT_STUB,
	};
	enum frame_role role = frame_role_of(nature, stack->parent);
	return (struct judgement){ role, caller.has_interpreted_frame || role == ROLE_INTERPRETED,
				   is_pythons_code || g_str_equal(mapping->runtime, "python") ||
					   g_str_equal(mapping->path, "[python]") };
}

static struct judgement *judge_stacks(const struct segment *segment)
{
	struct judgement *all = g_new0(struct judgement, segment->stacks->len);
	for (uint32_t id = 1; id < segment->stacks->len; id++) {
		const struct segment_stack *stack = SEGMENT_ENTRY(segment, stack, id);
		all[id] = judge_stack(segment, stack, all[stack->parent]);
	}
	return all;
}

/* Adds to @stacks, whose first @count are the segment's own. */
static uint32_t *add_view(GArray *stacks, uint32_t count, const struct judgement *judgements,
			  enum frame_view view)
{
	uint32_t *shown = g_new0(uint32_t, count);
	for (uint32_t id = 1; id < count; id++) {
		struct segment_stack stack = g_array_index(stacks, struct segment_stack, id);
		uint32_t parent = shown[stack.parent];
		if (!frame_view_shows(view, judgements[id].role)) {
			shown[id] = parent;
		} else if (parent == stack.parent) {
			shown[id] = id;
		} else {
			stack.parent = parent;
			stack.depth = g_array_index(stacks, struct segment_stack, parent).depth + 1;
			shown[id] = g_array_append_val(stacks, stack)->len - 1;
		}
	}
	for (uint32_t id = 1; id < count; id++) {
		if (view == VIEW_MIXED && !judgements[id].has_interpreted_frame)
			shown[id] = id;
		else if (!shown[id])
			shown[id] = STACK_ALL_HIDDEN;
	}
	return shown;
}

static bool may_hide(const struct segment *segment, bool is_managed, enum frame_view view)
{
	return view == VIEW_MANAGED ||
	       (is_managed &&
		(view == VIEW_NATIVE || (view == VIEW_MIXED && has_runtime(segment))));
}

/* By stack: what is left of it. Adds to the stacks, frames and lines of @segment. */
static uint32_t *hide_by_name(struct segment *segment, struct hidden_names *names)
{
	g_autofree uint32_t *frames = hide_frames(names, segment);
	uint32_t count = segment->stacks->len, *left = g_new0(uint32_t, count);
	for (uint32_t id = 1; id < count; id++) {
		struct segment_stack stack = *SEGMENT_ENTRY(segment, stack, id);
		uint32_t parent = left[stack.parent], frame = frames[stack.frame];
		if (!frame) {
			left[id] = parent;
		} else if (parent == stack.parent && frame == stack.frame) {
			left[id] = id;
		} else {
			stack.parent = parent;
			stack.frame = frame;
			stack.depth = SEGMENT_ENTRY(segment, stack, parent)->depth + 1;
			left[id] = g_array_append_val(segment->stacks, stack)->len - 1;
		}
	}
	return left;
}

/* After the views, which go by all frames. */
static void apply_hiding(struct stack_views *views, uint32_t count, struct hidden_names *names)
{
	struct segment *segment = &views->segment;
	if (!views->owns_stacks)
		segment->stacks = g_array_copy(segment->stacks);
	segment->frames = g_array_copy(segment->frames);
	segment->lines = g_array_copy(segment->lines);
	views->owns_stacks = views->owns_frames = true;
	g_autofree uint32_t *left = hide_by_name(segment, names);
	for (enum frame_view view = 0; view < VIEW_COUNT; view++) {
		uint32_t *shown = g_new0(uint32_t, count);
		for (uint32_t id = 1; id < count; id++) {
			uint32_t stack = stack_views_find(views, view, id);
			shown[id] = stack == STACK_ALL_HIDDEN ? stack
							      : left[stack] ?: STACK_HIDDEN_BY_NAME;
		}
		g_free(views->stacks[view]);
		views->stacks[view] = shown;
	}
}

struct stack_views *stack_views_new(const struct segment *segment, struct frame_choice choice)
{
	bool is_managed = has_managed_frames(segment);
	struct stack_views *views = g_new(struct stack_views, 1);
	*views = (struct stack_views){
		.segment = *segment,
		.has_all = choice.keeps_other_views && (is_managed || choice.view == VIEW_MANAGED),
	};
	g_autofree struct judgement *judgements = NULL;
	for (enum frame_view view = 0; view < VIEW_COUNT; view++) {
		if ((view != choice.view && !views->has_all) ||
		    !may_hide(segment, is_managed, view))
			continue;
		if (!judgements) {
			judgements = judge_stacks(segment);
			views->segment.stacks = g_array_copy(segment->stacks);
			views->owns_stacks = true;
		}
		views->stacks[view] =
			add_view(views->segment.stacks, segment->stacks->len, judgements, view);
	}
	if (choice.hidden)
		apply_hiding(views, segment->stacks->len, choice.hidden);
	return views;
}

void stack_views_free(struct stack_views *views)
{
	for (enum frame_view view = 0; view < VIEW_COUNT; view++)
		g_free(views->stacks[view]);
	if (views->owns_stacks)
		g_array_unref(views->segment.stacks);
	if (views->owns_frames) {
		g_array_unref(views->segment.frames);
		g_array_unref(views->segment.lines);
	}
	g_free(views);
}
