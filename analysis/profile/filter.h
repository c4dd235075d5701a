/* Chooses samples. A sample must pass each kind of test, and one of the choices within a kind. */
#pragma once

#include "analysis/profile/frame_view.h"
#include "analysis/profile/segment.h"
#include "analysis/profile/terms.h"

/* A span counts as a label with this key. */
#define SPAN_LABEL "span"

typedef struct filter {
	/* Of uint32_t. */
	GArray *pids;
	/* Each is a tid, or a glob for the thread's name. */
	GPtrArray *threads;
	/* From a key to a GPtrArray of the values that it may have. */
	GHashTable *labels;
	/* A bit for each state; 0 takes all. */
	uint32_t states;
	/* Nanoseconds from the start of the first recording; 0 and UINT64_MAX set no bound. */
	uint64_t from, to;
	/* Owned. NULL unless only the time in slow spans is kept. */
	struct slow_spans *slow_spans;
	const struct metric *metric;
	/* Leaves out no sample, and nothing of a copy. */
	struct frame_choice frames;
} filter;

/* One that admits everything. */
struct filter *filter_new(void);
void filter_free(struct filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(filter, filter_free)

void filter_add_label(struct filter *filter, const char *key, const char *value);
bool filter_is_empty(const struct filter *filter);
/* Whether it chooses by pid and time at most. */
bool filter_takes_whole_processes(const struct filter *filter);

bool filter_admits_pid(const struct filter *filter, uint32_t pid);
/* Judges all but the time and the slow spans. A thread goes by the name that it has in @segment
 * now. */
bool filter_admits(const struct filter *filter, struct segment *segment,
		   const struct stream_sample *sample);

/* The filter's times on one recording's clock: from @start, up to but not including @end. */
struct time_window {
	uint64_t start, end;
};

/* @origin is the start_unix_time of the first recording. */
struct time_window filter_window(const struct filter *filter, const Profd__V1__Header *header,
				 uint64_t origin);

static inline bool time_window_holds(struct time_window window, uint64_t time)
{
	return window.start <= time && time < window.end;
}

/* Cuts @sample down to its ticks that lie in @window. False if none does. */
bool time_window_clip(struct time_window window, struct stream_sample *sample);
