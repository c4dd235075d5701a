/* A profile's rows keep their numbers as it grows, so a run is the difference of two readings. */
#include "analysis/profile/runs.h"

static void clear_run(void *run)
{
	g_array_unref(((struct run *)run)->rows);
}

struct runs *runs_new(void)
{
	struct runs *runs = g_new(struct runs, 1);
	*runs = (struct runs){ .each = g_array_new(FALSE, FALSE, sizeof(struct run)),
			       .weights = g_array_new(FALSE, TRUE, sizeof(uint64_t)) };
	g_array_set_clear_func(runs->each, clear_run);
	return runs;
}

void runs_free(struct runs *runs)
{
	g_array_unref(runs->each);
	g_array_unref(runs->weights);
	g_free(runs);
}

void runs_add(struct runs *runs, const struct profile *profile)
{
	struct run run = { .rows = g_array_new(FALSE, FALSE, sizeof(struct run_row)),
			   .duration = (double)(profile->duration - runs->duration) };
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		uint64_t *known = ARRAY_ENTRY(runs->weights, uint64_t, id);
		uint64_t weight = profile_row(profile, id).amount.weight;
		struct run_row gain = { id, (double)(int64_t)(weight - *known) };
		if (weight != *known)
			g_array_append_val(run.rows, gain);
		run.weight += gain.weight;
		*known = weight;
	}
	runs->duration = profile->duration;
	g_array_append_val(runs->each, run);
}
