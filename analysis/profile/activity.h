/* When threads ran: each row's CPU time in slots of the clock, which widen as the recording grows.
 */
#pragma once

#include "analysis/profile/tallies.h"

struct activity {
	/* A slot's length, in seconds. Slot N starts N of those after 1970 began. */
	uint64_t width;
	/* The first and the last second with a sample. */
	uint64_t first, last;
	/* A key is a slot and a row; its weight has the same number. */
	struct key_table keys;
	GArray *weights;
	/* What is not settled yet: see activity.c. */
	GArray *entries, *latest_entries;
};

struct activity *activity_new(void);
void activity_free(struct activity *activity);

/* Adds a sample that went to @place. @shift turns its time into one since 1970. */
void activity_add(struct activity *activity, struct tally_place place,
		  const struct stream_sample *sample, uint64_t shift);
/* Around tallies_settle(): adds to its @places, and then takes the rows that they were given. */
void activity_add_places(struct activity *activity, GPtrArray *places);
void activity_settle(struct activity *activity);

struct busy_interval {
	/* Since 1970. */
	uint64_t start, end;
	uint64_t weight;
	/* The string that names the program that ran most, and that program's weight. */
	uint32_t program;
	uint64_t program_weight;
	/* In that program, the innermost function of the user's that ran most. */
	uint32_t function;
	uint64_t function_weight;
};

/* A new array of at most @limit, by their busiest slots. Each holds such a slot, and those around
 * it that rise a quarter as far above the median. None for a recording of under five seconds. */
GArray *rank_busy_intervals(const struct profile *profile, guint limit);
