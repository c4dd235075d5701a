/* Sums rows by their GIL state. */
#include "analysis/profile/gil.h"

#include "analysis/profile/order.h"

static int compare_gil_ranks(const void *left, const void *right)
{
	const struct gil_rank *a = left, *b = right;
	return COMPARE(b->held, a->held) ?: COMPARE(b->awaited, a->awaited);
}

GArray *rank_gil(const struct profile *profile)
{
	uint32_t count = blob_table_count(&profile->threads);
	g_autofree struct gil_rank *all = g_new0(struct gil_rank, count + 1);
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		struct gil_rank *rank = &all[row.context->thread];
		rank->thread = row.context->thread;
		rank->whole += row.amount.weight;
		if (row.context->state == STATE_GIL)
			rank->awaited += row.amount.weight;
		else if (row.context->gil == PROFD__V1__GIL_STATE__GIL_STATE_HELD)
			rank->held += row.amount.weight;
		else if (row.context->gil == PROFD__V1__GIL_STATE__GIL_STATE_UNKNOWN)
			rank->unknown += row.amount.weight;
	}
	GArray *ranking = g_array_new(FALSE, FALSE, sizeof(struct gil_rank));
	for (uint32_t thread = 1; thread <= count; thread++)
		if (all[thread].unknown < all[thread].whole)
			g_array_append_val(ranking, all[thread]);
	g_array_sort(ranking, compare_gil_ranks);
	return ranking;
}
