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

uint64_t profile_task_weight(const struct profile *profile);

/* For a recording of wall time without tasks: "goroutines" or "asyncio tasks" if its threads have
 * waited in the scheduler of those; else NULL. */
const char *profile_missing_tasks(const struct profile *profile);
