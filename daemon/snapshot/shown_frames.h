/* The frames of a report's thread that a value of --frames shows. */
#pragma once

#include <json.h>

#include "analysis/profile/frame_view.h"

struct shown_frame {
	json_object *frame;
	/* Its place in the whole stack, and how many frames the report lacks before it. */
	uint64_t number, omitted_before;
};

/* Of struct shown_frame, innermost first. They borrow from @thread, which may be any JSON. */
GArray *shown_frames_of(json_object *thread, enum frame_view view);
