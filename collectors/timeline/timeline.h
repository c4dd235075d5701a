/* Merges the records of many sources into one order of time, without copying them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A source's own records are in order of time, or nearly. */
struct timeline_source {
	/* The time of its next record; false where it has none for now. */
	bool (*peek)(struct timeline_source *source, uint64_t *time);
	/* Acts on the record that peek() saw, and moves past it. */
	void (*deliver)(struct timeline_source *source);
};

typedef struct timeline {
	GPtrArray *sources;
	/* The time up to which no more records are expected. */
	uint64_t watermark;
	/* How many came from before it all the same. They were delivered. The owner may reset it.
	 */
	uint64_t late_count;
} timeline;

struct timeline *timeline_new(void);
void timeline_free(struct timeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(timeline, timeline_free)

/* A source may be added during a delivery, and counts from the next advance. None may be removed
 * then. Of records with the same time, those of the source added first come first. */
void timeline_add(struct timeline *timeline, struct timeline_source *source);
void timeline_remove(struct timeline *timeline, struct timeline_source *source);

/* Delivers every record up to @time, which the caller has read from the clock before. Whatever
 * caused one of them, such as the mapping under a sample, was written by then and comes first. */
void timeline_advance(struct timeline *timeline, uint64_t time);
