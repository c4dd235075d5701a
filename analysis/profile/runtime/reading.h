/* What the observer keeps between events, for the files that take each kind. */
#pragma once

#include "analysis/profile/events.h"
#include "analysis/profile/runtime_summary.h"

struct runtime_process {
	uint32_t number, pid;
	/* Of the pause under way. Its generation is -1 until it has collected. */
	/* The second says that the pause is of profd's own making. */
	bool is_paused, is_taking_snapshot;
	int generation;
	uint64_t pause_start;
	/* Of its snapshot among the summary's, from 1. */
	guint heap_number;
};

struct runtime_thread {
	struct runtime_process *process;
	/* Each is NULL until it is needed, and belongs to the file of its name. */
	struct calls *calls;
	GArray *compiles;
	struct heap_graph *heap_graph;
};

struct runtime_reading {
	const struct event_scene *scene;
	struct runtime_summary *summary;
	/* The thread of the event in hand. */
	struct runtime_thread *thread;
	/* What reading_find() gave holds until this rises. Never 0. */
	uint64_t handle_epoch;

	/* The rest is the observer's. The first goes by the scene's numbers, and has gaps; each
	 * other array by those of the table before it. */
	GPtrArray *processes;
	struct key_table thread_keys;
	GPtrArray *threads;
	struct key_table handles;
	GArray *managed_of_handles;
	/* The segment's number for @thread. */
	uint32_t thread_in_segment;
};

enum handle_space { SPACE_METHOD, SPACE_CLASS };

/* The number of the struct managed that @handle now stands for in this event's process. */
uint32_t reading_find(struct runtime_reading *reading, enum handle_space space, uint64_t handle);

static inline void reading_add(struct runtime_reading *reading, uint32_t managed,
			       enum managed_sum sum, uint64_t more)
{
	sum_add(&runtime_managed(reading->summary, managed)->sums[sum], more);
}

/* The profile's number for the text in field @index. */
static inline uint32_t reading_string(const struct runtime_reading *reading,
				      const struct seen_event *seen, unsigned index)
{
	return profile_intern_string(
		reading->scene->profile,
		segment_string(reading->scene->segment, seen->event->fields[index]));
}

/* Takes one event, whose fields have the types that its row in observer.c lists. */
typedef void event_taker(struct runtime_reading *reading, const struct seen_event *seen);

/* Time a JIT compiler's work on each method. */
event_taker compiles_take_begin, compiles_take_done, compiles_take_failure;
/* Count collections, and time the pauses in which a runtime stops its threads. */
event_taker gc_pauses_take_phase, gc_pauses_take_resize;
