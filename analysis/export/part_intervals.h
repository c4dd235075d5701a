/* Spans, lock waits and GC pauses that a filter divides. The copy gets their other end as an
 * earlier event, which a timeline reads and no sum counts. */
#pragma once

#include "analysis/export/part_events.h"
#include "analysis/profile/events.h"

enum interval_role {
	INTERVAL_NONE,
	INTERVAL_SPAN_BEGIN,
	INTERVAL_SPAN_END,
	INTERVAL_WAIT_BEGIN,
	INTERVAL_WAIT_END,
	INTERVAL_GC_PHASE,
};

enum interval_role interval_role_of(const struct stream_event_type *type);

struct part_intervals;

struct part_intervals *part_intervals_new(const struct part_scene *scene);
void part_intervals_free(struct part_intervals *intervals);

/* Before the caller writes the event, if that is admitted. @passes judges all but its time, and
 * @process is a number that holds across segments. */
void part_intervals_take(struct part_intervals *intervals, enum interval_role role,
			 const struct seen_event *seen, uint32_t process, bool passes);

/* As part_events_finish(). */
void part_intervals_finish(struct part_intervals *intervals);
