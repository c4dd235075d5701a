/* What each of several files added to one profile, for a comparison that takes them as runs. */
#pragma once

#include "analysis/profile/profile.h"

struct run_row {
	uint32_t row;
	double weight;
};

struct run {
	/* Of struct run_row. */
	GArray *rows;
	double weight, duration;
};

typedef struct runs {
	/* Of struct run. */
	GArray *each;
	/* The profile's weights by row, and its duration, when the last run was added. */
	GArray *weights;
	uint64_t duration;
} runs;

struct runs *runs_new(void);
void runs_free(struct runs *runs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(runs, runs_free)

/* Takes all that @profile has gained since the last call as one run. */
void runs_add(struct runs *runs, const struct profile *profile);

static inline const struct run *runs_get(const struct runs *runs, guint index)
{
	return &g_array_index(runs->each, struct run, index);
}
