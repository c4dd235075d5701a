/* The rule of --frames, for one frame. */
#include "analysis/profile/frame_view.h"

#include "base/text/values.h"
#include "proto/profd.pb-c.h"

static const struct choice views[] = {
	{ "mixed", VIEW_MIXED },
	{ "all", VIEW_ALL },
	{ "managed", VIEW_MANAGED },
	{ "native", VIEW_NATIVE },
	{ 0 },
};

const char *frame_view_name(enum frame_view view)
{
	return views[view].name;
}

gboolean frame_view_parse(const char *option, const char *text, enum frame_view *view,
			  GError **error)
{
	return value_parse_choice(option, text, views, (int *)view, error);
}

enum frame_role frame_role_of(struct frame_nature frame, bool has_caller)
{
	/* _start stays, so that all stacks of a thread have one root. */
	if (frame.is_runtimes_own)
		return has_caller ? ROLE_RUNTIME : ROLE_NATIVE;
	switch (frame.kind) {
	case PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED:
		return ROLE_TRUNCATED;
	case PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED:
		return frame.is_named ? ROLE_INTERPRETED : ROLE_MISSING;
	case PROFD__V1__FRAME_KIND__FRAME_KIND_JIT:
		return ROLE_COMPILED;
	default:
		return ROLE_NATIVE;
	}
}

bool frame_view_shows(enum frame_view view, enum frame_role role)
{
	bool is_native = role == ROLE_NATIVE || role == ROLE_RUNTIME;
	if (view == VIEW_ALL || role == ROLE_TRUNCATED)
		return true;
	return view == VIEW_MIXED ? role != ROLE_RUNTIME : is_native == (view == VIEW_NATIVE);
}
