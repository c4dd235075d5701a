/* Most profiles have no managed frame, so only the rows of segments with one keep all views. */
#include "analysis/profile/row_views.h"

uint32_t profile_add_marker(struct profile *profile, const char *name)
{
	struct profile_function function = { .bare_name = profile_intern_string(profile, name) };
	/* With one line, and that line's start line. */
	size_t size = sizeof(struct profile_frame) + sizeof(struct profile_line) + sizeof(uint32_t);
	g_autofree struct profile_frame *frame = g_malloc0(size);
	frame->source = NAME_FROM_SYMBOL_TABLE;
	frame->line_count = 1;
	frame->lines[0].function = namesakes_add(profile, function, 0);
	return blob_table_intern(&profile->frames, frame, size, NULL);
}

uint32_t profile_add_hidden_stack(struct profile *profile, enum frame_view view)
{
	const char *name = view == VIEW_MANAGED ? "[no managed frames]" : "[no native frames]";
	return key_table_intern_child(&profile->stacks, 0, profile_add_marker(profile, name));
}

bool profile_has_views(const struct profile *profile)
{
	for (size_t i = 0; i < profile->part_count; i++)
		if (blob_table_count(&profile_part(profile, i)->view_stacks))
			return true;
	return false;
}

void profile_complete_views(struct profile *profile)
{
	for (size_t i = 0; i < profile->part_count; i++) {
		struct profile *part = profile_part(profile, i);
		part->unmanaged_stack = profile_add_hidden_stack(part, VIEW_MANAGED);
	}
}

/* By stack: what `managed` shows of it if it has no managed frame. */
static uint32_t *find_unmanaged_stacks(const struct profile *profile)
{
	uint32_t *shown = g_new0(uint32_t, profile->stacks.count + 1);
	for (uint32_t id = 1; id <= profile->stacks.count; id++) {
		uint32_t parent = profile_stack_parent(profile, id);
		bool is_truncated =
			profile_frame(profile, profile_stack_frame(profile, id))->kind ==
			PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED;
		shown[id] = parent ? shown[parent] : is_truncated ? id : profile->unmanaged_stack;
	}
	return shown;
}

uint32_t *profile_stacks_in_view(const struct profile *profile, enum frame_view view)
{
	g_autofree uint32_t *unmanaged =
		view == VIEW_MANAGED ? find_unmanaged_stacks(profile) : NULL;
	uint32_t *stacks = g_new0(uint32_t, profile->rows.count + 1);
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct key key = profile->rows.keys[id];
		if (key.wide >> 32) {
			const void *views =
				blob_table_get(&profile->view_stacks, key.wide >> 32)->data;
			stacks[id] = ((const uint32_t *)views)[view];
		} else {
			stacks[id] = unmanaged ? unmanaged[key.narrow] : key.narrow;
		}
	}
	return stacks;
}
