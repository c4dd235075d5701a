/* Puts the history's segments in the order in which they were written, and on the wall clock as it
 * is set now. It reads neither a clock nor a file. */
#pragma once

#include <glib.h>

#include "daemon/service/history/host_clock.h"

/* Nanoseconds since 1970. A clock that is set to 1970 puts the history before that. */
typedef __int128 wall_time;

struct segment_time {
	/* Its file's name: what the wall clock showed at its start. */
	uint64_t name;
	/* From its stamp; all 0 where it has none. Boots are numbered in order, from 1. */
	uint64_t boot_number, boot_id, uptime;

	/* The rest is set by segment_times_place(). */
	bool is_of_this_boot;
	/* It lasts until the next segment of its boot, so this may hold a time without a service.
	 */
	wall_time start, end;
};

/* How far the wall clock has been stepped since the start of @segment. */
static inline wall_time segment_time_shift(const struct segment_time *segment)
{
	return segment->start - segment->name;
}

struct segment_placing {
	struct host_clock clock;
	uint64_t boot_id;
	/* The time from a segment's start to its last write. Asked only where no later one tells.
	 */
	uint64_t (*measure)(void *data, uint64_t name);
	void *data;
};

/* Sorts and places @segments, which is of struct segment_time. */
void segment_times_place(GArray *segments, const struct segment_placing *placing);

/* How long ago a segment that lasted @length has ended, at the least. */
wall_time segment_times_age(const GArray *segments, guint index, uint64_t length, uint64_t now);

struct query_times {
	wall_time since, until;
	/* Whether that time is on the present clock already. */
	bool since_is_relative, until_is_relative;
};

/* Moves times that the clock once showed to the present clock: @asked.since to the last moment at
 * which it was shown, and @asked.until to the first one after that. */
struct query_times segment_times_find(const GArray *segments, struct query_times asked,
				      uint64_t now);
