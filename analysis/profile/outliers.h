/* The slowest spans and the longest single waits, each with its time. Times are nanoseconds from
 * the start of the first recording. */
#pragma once

#include "analysis/profile/profile.h"

#define MOST_OUTLIERS 100
/* A thread that waits in a loop would otherwise fill the list. */
#define MOST_WAITS_OF_A_KIND 3

struct slow_span {
	/* The start is negative for one that began before the recording. */
	int64_t start, end;
	uint32_t pid, tid;
	/* Numbers of the profile's strings. The labels read "key=value key=value". */
	uint32_t name, labels;
};

struct long_wait {
	int64_t start, end;
	uint32_t row;
	/* It may have begun before the recording or the filter's time, or gone on after it. */
	bool is_cut;
};

/* The profile's spans stay in order, the slowest first. */
bool outliers_want_span(const struct profile *profile, uint64_t length);
void outliers_add_span(struct profile *profile, struct slow_span span);

struct ranked_wait {
	struct long_wait wait;
	const struct profile_context *context;
	/* The names of those in struct wait, or empty. They are the profile's. */
	const char *call, *function;
};

/* Of struct ranked_wait, the longest first. A kind is a state and call in one function. Cut waits,
 * which are often idle ones, are kinds of their own. */
GArray *rank_long_waits(const struct profile *profile);
