/* Chooses the events of a filtered copy: those that pass the filter, and as few others as give them
 * their meaning. Those others are marked as earlier or lose their thread. */
#pragma once

#include "analysis/profile/excerpt.h"
#include "analysis/profile/filter.h"

/* What is being copied, and where to. */
struct part_scene {
	const struct filter *filter;
	struct time_window window;
	/* Of the part, on the recording's clock. */
	uint64_t start_time;
	struct stream_writer *stream;
	struct segment *segment;
	struct excerpt *excerpt;
};

struct part_events;

/* For one recording. Borrows @scene, and follows its changes. */
struct part_events *part_events_new(const struct part_scene *scene);
void part_events_free(struct part_events *events);

/* @batch has been checked. */
void part_events_add(struct part_events *events, const Profd__V1__EventBatch *batch);
/* The scene has a new segment. */
void part_events_restart(struct part_events *events);
/* Once the recording has ended, no sooner than the part's start. */
void part_events_finish(struct part_events *events);
