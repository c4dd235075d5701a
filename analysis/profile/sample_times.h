/* When things happened, for the views that have a time axis. Times are nanoseconds from the start
 * of the first recording, so those of an earlier recording that was read later are negative. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "proto/profd.pb-c.h"

/* One sample, allocation, wait or throw. A row's moments add up to its amount. */
struct moment {
	/* Of a sample with several ticks, the last. */
	int64_t time;
	uint64_t weight;
	uint32_t count;
	/* 0 for one that a filter left out. */
	uint32_t row : 31;
	/* An allocation at its true size, which owes nothing to chance. */
	bool is_exact : 1;
};

/* When the block of a moment of allocated bytes, or a part of a mapping, stopped being live. */
struct block_free {
	int64_t time;
	uint64_t weight;
	uint32_t count;
	guint moment;
};

enum mark_kind { MARK_SPAN, MARK_PAUSE, MARK_LOCK_WAIT, MARK_THROW, MARK_COUNTER };

struct mark {
	/* Equal for a throw and a counter. */
	int64_t start, end;
	/* Of a counter; or the length of a counted pause, before the filter's times clipped it. */
	double value;
	enum mark_kind kind;
	uint32_t pid, tid;
	/* Numbers of the profile's strings. */
	uint32_t name, process_name, thread_name;
	/* It had not ended when the recording, or its part, did. */
	bool is_unfinished;
	/* It is one of the report's GC pauses. */
	bool is_counted;
};

/* The time that one recording covers, within the filter's. */
struct stretch {
	int64_t start, end;
};

struct sample_times {
	/* Of the structs above, in the order of the stream. NULL unless the profile is timed. */
	GArray *moments, *frees, *marks, *stretches;
	/* What turns a time on the clock of the recording being read into one of these. */
	__int128 shift;
};

/* Makes the profile a timed one. */
void sample_times_keep(struct sample_times *sample_times);
/* Puts a recording's clock on the axis. @origin is the first one's start_unix_time. */
void sample_times_begin(struct sample_times *sample_times, const Profd__V1__Header *header,
			uint64_t origin);
void sample_times_clear(struct sample_times *sample_times);

/* Bounded, so that the difference of two cannot overflow. */
static inline int64_t sample_times_time(const struct sample_times *sample_times,
					uint64_t clock_time)
{
	return (int64_t)CLAMP(sample_times->shift + clock_time, INT64_MIN / 4, INT64_MAX / 4);
}

static inline struct moment *sample_times_moment(const struct sample_times *sample_times,
						 guint index)
{
	return &g_array_index(sample_times->moments, struct moment, index);
}

static inline const struct mark *sample_times_mark(const struct sample_times *sample_times,
						   guint index)
{
	return &g_array_index(sample_times->marks, struct mark, index);
}
