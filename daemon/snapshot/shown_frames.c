/* Applies the rule of profiles, but never hides the place of a crash by default. */
#include "daemon/snapshot/shown_frames.h"

#include "daemon/snapshot/report_fields.h"
#include "proto/profd.pb-c.h"

static enum frame_role role_of(json_object *frame, bool has_caller)
{
	bool is_interpreted = g_strcmp0(field_text(frame, "kind"), "interpreted") == 0;
	struct frame_nature nature = { .kind = PROFD__V1__FRAME_KIND__FRAME_KIND_NATIVE,
				       .is_named = field_flag(frame, "managed") };
	if (is_interpreted)
		nature.kind = PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED;
	else if (nature.is_named)
		nature.kind = PROFD__V1__FRAME_KIND__FRAME_KIND_JIT;
	nature.is_runtimes_own =
		is_interpreted ? field_flag(frame, "stub") : field_text(frame, "runtime") != NULL;
	return frame_role_of(nature, has_caller);
}

GArray *shown_frames_of(json_object *thread, enum frame_view view)
{
	size_t count = field_count(thread, "frames"), first_managed = count;
	g_autofree enum frame_role *roles = g_new(enum frame_role, count);
	for (size_t i = count; i-- > 0;) {
		roles[i] = role_of(field_item(thread, "frames", i), i + 1 < count);
		if (roles[i] == ROLE_INTERPRETED)
			first_managed = i;
	}
	bool shows_all_inside =
		view == VIEW_MIXED && (first_managed == count || field_flag(thread, "crashed"));

	GArray *shown = g_array_new(FALSE, FALSE, sizeof(struct shown_frame));
	struct shown_frame next = { 0 };
	for (size_t i = 0; i < count; i++, next.number++) {
		next.frame = field_item(thread, "frames", i);
		uint64_t gap = field_number(next.frame, "omitted_before");
		next.number += gap;
		next.omitted_before += gap;
		if (frame_view_shows(view, roles[i]) || (shows_all_inside && i < first_managed)) {
			g_array_append_val(shown, next);
			next.omitted_before = 0;
		}
	}
	return shown;
}
