/* Chooses samples. A sample must pass each kind of test, and one of the choices within a kind. */
#pragma once

#include "analysis/profile/frame_view.h"
#include "analysis/profile/hit_metric.h"
#include "analysis/profile/segment.h"

/* A span counts as a label with this key. */
#define SPAN_LABEL "span"

typedef struct filter {
	/* Of uint32_t. */
	GArray *pids;
	/* Globs for a process's name. */
	GPtrArray *programs;
	/* Each is a tid, or a glob for the thread's name. */
	GPtrArray *threads;
	/* From a key to a GPtrArray of the values that it may have. */
	GHashTable *labels;
	/* A bit for each state; 0 takes all. */
	uint32_t states;
	/* Nanoseconds from the start of the first recording; 0 and UINT64_MAX set no bound. */
	uint64_t from, to;
	/* Times of day that stand in their place; or NULL. */
	struct clock_time *from_clock, *to_clock;
	/* Owned. NULL unless only the time in slow spans is kept. */
	struct slow_spans *slow_spans;
	/* Where --metric names none of the table's, the second is owned and holds the first. */
	const struct metric *metric;
	struct hit_metric *hits;
	/* Otherwise a recording without a timer is shown by its first kernel event. */
	bool has_chosen_metric;
	/* A metric from events makes the profile a timed one. */
	bool times_events;
	/* Blame is wanted beside that metric, for a report's table. */
	bool adds_blame;
	/* Leaves out no sample, and nothing of a copy. */
	struct frame_choice frames;
} filter;

/* One that admits everything. */
struct filter *filter_new(void);
void filter_free(struct filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(filter, filter_free)

void filter_add_label(struct filter *filter, const char *key, const char *value);
/* Any name is taken, since only a recording can tell which kernel events it has. */
void filter_set_metric(struct filter *filter, const char *name);
bool filter_is_empty(const struct filter *filter);
/* Whether it chooses by time at most. */
bool filter_takes_all_threads(const struct filter *filter);
/* Whether it chooses by process and time at most. */
bool filter_takes_whole_processes(const struct filter *filter);

/* Whether it goes by names, which are known for sure only at a segment's end. */
bool filter_needs_last_names(const struct filter *filter);
bool filter_has_times(const struct filter *filter);

bool filter_admits_pid(const struct filter *filter, uint32_t pid);
bool filter_admits_program(const struct filter *filter, const char *name);
/* Judges all but the time and the slow spans. A thread goes by the name that it has in @segment
 * now. */
bool filter_admits(const struct filter *filter, struct segment *segment,
		   const struct stream_sample *sample);

/* The filter's times on one recording's clock: from @start, up to but not including @end. */
struct time_window {
	uint64_t start, end;
};

/* In each of these, @origin is the start_unix_time of the first recording. */

/* A time of day without a date is the first at or after this one. */
uint64_t filter_earliest_clock_time(uint64_t origin);
/* The filter's times, counted from 1970. */
struct time_window filter_unix_window(const struct filter *filter, uint64_t origin);
struct time_window filter_window(const struct filter *filter, const Profd__V1__Header *header,
				 uint64_t origin);

static inline bool time_window_holds(struct time_window window, uint64_t time)
{
	return window.start <= time && time < window.end;
}

/* A wait that began in @window keeps its end, however late. */
static inline bool time_window_holds_entry(struct time_window window,
					   const struct wake_entry *entry)
{
	uint64_t time = entry->sample.time;
	return time >= window.start && time - MIN(entry->time_since_seen, time) < window.end;
}

/* Cuts @sample down to its ticks that lie in @window. False if none does. */
bool time_window_clip(struct time_window window, struct stream_sample *sample);
