/* Sums rows by their state. */
#include "analysis/profile/splits.h"

#include "analysis/profile/order.h"

bool profile_has_splits(const struct profile *profile)
{
	return profile->settings.mode == PROFD__V1__MODE__MODE_WALL &&
	       profile->metric == &metrics[METRIC_SAMPLES];
}

void split_add_row(struct split *split, const struct profile *profile, struct profile_row row)
{
	uint32_t state = row.context->state;
	enum split_part part =
		state == PROFD__V1__THREAD_STATE__THREAD_STATE_RUNNING	  ? SPLIT_RUNNING
		: state == PROFD__V1__THREAD_STATE__THREAD_STATE_RUNNABLE ? SPLIT_RUNNABLE
									  : SPLIT_WAITING;
	if (!profile_row_is_of_tasks(profile, row))
		split->weights[part] += row.amount.weight;
}

uint64_t split_total(const struct split *split)
{
	return split->weights[SPLIT_RUNNING] + split->weights[SPLIT_RUNNABLE] +
	       split->weights[SPLIT_WAITING];
}

int split_compare(const struct split *a, const struct split *b)
{
	return COMPARE(split_total(b) - b->weights[SPLIT_WAITING],
		       split_total(a) - a->weights[SPLIT_WAITING])
		       ?: COMPARE(split_total(b), split_total(a));
}

struct split *split_threads(const struct profile *profile)
{
	struct split *splits = g_new0(struct split, blob_table_count(&profile->threads) + 1);
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		split_add_row(&splits[row.context->thread], profile, row);
	}
	return splits;
}

static int compare_threads(const void *left, const void *right)
{
	const struct thread_split *a = left, *b = right;
	return split_compare(&a->split, &b->split);
}

GArray *rank_thread_splits(const struct profile *profile)
{
	g_autofree struct split *splits = split_threads(profile);
	GArray *ranking = g_array_new(FALSE, FALSE, sizeof(struct thread_split));
	for (uint32_t id = 1; id <= blob_table_count(&profile->threads); id++)
		if (split_total(&splits[id]))
			g_array_append_val(ranking, ((struct thread_split){ id, splits[id] }));
	g_array_sort(ranking, compare_threads);
	return ranking;
}
