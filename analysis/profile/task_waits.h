/* Sums the time of goroutines and asyncio tasks by where they wait. */
#pragma once

#include "analysis/profile/ranking.h"

struct task_wait {
	/* A string: "goroutines" or "asyncio tasks". */
	uint32_t kind;
	/* Its call is the wait reason. */
	struct wait wait;
	struct amount amount;
};

/* Of struct task_wait, the longest first. */
GArray *rank_task_waits(const struct profile *profile);

/* How many waited there, on average. */
static inline double task_wait_count(const struct profile *profile, const struct task_wait *rank)
{
	return profile->duration ? (double)rank->amount.weight / (double)profile->duration : 0;
}

uint64_t profile_task_weight(const struct profile *profile);

/* For a recording of wall time without tasks: "goroutines" or "asyncio tasks" if its threads have
 * waited in the scheduler of those; else NULL. */
const char *profile_missing_tasks(const struct profile *profile);
