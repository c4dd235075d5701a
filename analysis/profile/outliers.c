/* Keeps the spans in a short sorted list, and chooses among the waits that the builder kept. */
#include "analysis/profile/outliers.h"

#include "analysis/profile/order.h"
#include "analysis/profile/ranking.h"

static uint64_t length_at(const GArray *spans, guint index)
{
	const struct slow_span *span = &g_array_index(spans, struct slow_span, index);
	return span->end - span->start;
}

bool outliers_want_span(const struct profile *profile, uint64_t length)
{
	return profile->slowest_spans->len < MOST_OUTLIERS ||
	       length > length_at(profile->slowest_spans, MOST_OUTLIERS - 1);
}

void outliers_add_span(struct profile *profile, struct slow_span span)
{
	GArray *spans = profile->slowest_spans;
	guint index = spans->len;
	while (index && length_at(spans, index - 1) < (uint64_t)(span.end - span.start))
		index--;
	g_array_insert_val(spans, index, span);
	g_array_set_size(spans, MIN(spans->len, MOST_OUTLIERS));
}

static int compare_lengths(const void *left, const void *right)
{
	const struct long_wait *a = left, *b = right;
	return COMPARE(b->end - b->start, a->end - a->start) ?: COMPARE(a->start, b->start);
}

GArray *rank_long_waits(const struct profile *profile)
{
	GArray *ranking = g_array_new(FALSE, FALSE, sizeof(struct ranked_wait));
	if (!profile->long_waits->len)
		return ranking;
	g_autoptr(GArray) waits = g_array_copy(profile->long_waits);
	g_array_sort(waits, compare_lengths);
	g_autofree struct wait *row_waits = find_row_waits(profile);
	g_autofree uint32_t *counts = g_new0(uint32_t, waits->len + 1);
	g_auto(key_table) kinds;
	key_table_init(&kinds);
	for (guint i = 0; i < waits->len && ranking->len < MOST_OUTLIERS; i++) {
		struct long_wait wait = g_array_index(waits, struct long_wait, i);
		struct wait place = row_waits[wait.row];
		struct key kind = { (uint64_t)place.function << 32 | place.call,
				    place.state << 1 | wait.is_cut };
		uint32_t name =
			place.function ? profile_function(profile, place.function)->name : 0;
		struct ranked_wait ranked = { wait, profile_row(profile, wait.row).context,
					      profile_string(profile, place.call),
					      profile_string(profile, name) };
		if (counts[key_table_intern(&kinds, kind, NULL)]++ < MOST_WAITS_OF_A_KIND)
			g_array_append_val(ranking, ranked);
	}
	return ranking;
}
