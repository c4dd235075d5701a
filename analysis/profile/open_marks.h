/* The spans, waits and pauses that have begun and not ended. A timeline shows those that are left
 * at a recording's end, for they are what a stuck program is stuck in. */
#pragma once

#include "analysis/profile/events.h"

/* A thread has one slot for a wait and one for each depth of span. A process has one for a pause.
 */
#define WAIT_SLOT 0u
#define DEEPEST_SPAN_SLOT 63u
#define PAUSE_SLOT 64u

static inline unsigned span_slot(uint64_t depth)
{
	return CLAMP(depth, 1, DEEPEST_SPAN_SLOT);
}

struct open_marks *open_marks_new(void);
void open_marks_free(struct open_marks *marks);

/* These do nothing unless the scene is timed. */
void open_marks_begin(const struct event_scene *scene, const struct seen_event *seen, unsigned slot,
		      enum mark_kind kind, const char *name);
void open_marks_end(const struct event_scene *scene, const struct seen_event *seen, unsigned slot);
/* Events were lost at @time, perhaps with the ends of these. */
void open_marks_doubt(const struct event_scene *scene, uint64_t time);
/* Moves the rest to the sample times, as lasting until @end. Times are on the recording's clock. */
void open_marks_finish(const struct event_scene *scene, uint64_t end);
