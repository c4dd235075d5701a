/* An event that outlives its segment, since only a later one shows whether a copy needs it. */
#pragma once

#include "analysis/profile/segment.h"

struct saved_event;

/* Keeps its type, numbers and texts. It loses its labels, its stack and its arrays. */
struct saved_event *saved_event_new(const struct stream_event_type *type,
				    const struct stream_event *event,
				    const struct segment *segment);
void saved_event_free(void *data);

/* Writes it as an earlier event of the writer's @thread, no sooner than @earliest and no later than
 * @latest. */
void saved_event_write(const struct saved_event *saved, struct stream_writer *stream,
		       uint32_t thread, uint64_t earliest, uint64_t latest);
