/* Sums rows by their GIL state, and by whether their stack has the collector's marker. */
#include "analysis/profile/interpreter.h"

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

static bool is_marker(const struct profile *profile, const struct profile_frame *frame)
{
	if (frame->kind != PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED || frame->lines[0].file)
		return false;
	uint32_t name = profile_function(profile, frame->lines[0].function)->bare_name;
	return g_str_equal(profile_string(profile, name), GARBAGE_COLLECTION);
}

struct collection_time sum_garbage_collection(const struct profile *profile)
{
	struct collection_time sum = { 0 };
	uint32_t frame_count = blob_table_count(&profile->frames);
	g_autofree bool *frames = g_new0(bool, frame_count + 1);
	bool has_marker = false;
	for (uint32_t id = 1; id <= frame_count; id++)
		has_marker |= frames[id] = is_marker(profile, profile_frame(profile, id));
	if (!has_marker)
		return sum;

	g_autofree bool *stacks = g_new0(bool, profile->stacks.count + 1);
	for (uint32_t id = 1; id <= profile->stacks.count; id++)
		stacks[id] = stacks[profile_stack_parent(profile, id)] ||
			     frames[profile_stack_frame(profile, id)];
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		if (row.context->state != PROFD__V1__THREAD_STATE__THREAD_STATE_RUNNING)
			continue;
		sum.running += row.amount.weight;
		sum.collecting += stacks[row.stack] ? row.amount.weight : 0;
	}
	return sum;
}
