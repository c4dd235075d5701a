/* Sums the metric blame by who waits, for whom, and what that one was doing. */
#pragma once

#include "analysis/profile/blame_markers.h"

struct blame_link {
	/* A WakerKind or WAKER_NONE_YET, and the function that is its marker. */
	uint32_t kind, marker;
	/* 0 unless it was always the same thread, or the same outsider. */
	uint32_t tid;
	/* The innermost of the user's functions that nearly all of the waker's stacks have, and the
	 * largest one that it leads to. Each may be 0. */
	uint32_t function, callee;
};

struct blame_rank {
	/* Two strings, and the function in which the thread waits. */
	uint32_t process_name, thread_name, function;
	uint32_t length;
	struct blame_link chain[LONGEST_CHAIN];
	struct amount amount;
};

/* Of struct blame_rank, the longest time first. @blame is a profile of that metric. */
GArray *rank_blame(const struct profile *blame);
