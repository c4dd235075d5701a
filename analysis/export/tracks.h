/* A timed profile's moments and marks, thread by thread and in order of time. */
#pragma once

#include "analysis/profile/profile.h"

struct track {
	uint32_t pid, tid;
	/* The last names that it had. They lie in the profile. */
	const char *process_name, *name;
	/* Pointers into the sample times. Of two marks that start together, the longer is first. */
	GPtrArray *moments, *marks;
};

/* Of struct track, by pid and tid. */
GArray *tracks_new(const struct profile *profile);

/* 0, or the time of the first moment or mark if that is earlier. Viewers take no time below 0. */
int64_t tracks_origin(const GArray *tracks);

/* "span", "pause", ... */
const char *mark_kind_name(enum mark_kind kind);
