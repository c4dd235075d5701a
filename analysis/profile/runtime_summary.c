/* Makes and frees the summary, and ranks its methods and classes. */
#include "analysis/profile/runtime_summary.h"

#include "analysis/profile/order.h"
#include "analysis/profile/profile.h"

static void slot_clear(void *data)
{
	g_hash_table_unref(((struct value_slot *)data)->values);
}

GArray *value_slots_new(void)
{
	GArray *slots = g_array_new(FALSE, FALSE, sizeof(struct value_slot));
	g_array_set_clear_func(slots, slot_clear);
	return slots;
}

void heap_snapshot_free(struct heap_snapshot *snapshot)
{
	g_array_unref(snapshot->classes);
	g_free(snapshot);
}

struct runtime_summary *runtime_summary_new(void)
{
	struct runtime_summary *summary = g_new0(struct runtime_summary, 1);
	summary->managed = g_array_new(FALSE, TRUE, sizeof(struct managed));
	statistics_init(&summary->pauses);
	key_table_init(&summary->value_keys);
	summary->value_slots = value_slots_new();
	key_table_init(&summary->line_keys);
	summary->line_hits = g_array_new(FALSE, TRUE, sizeof(uint64_t));
	summary->heaps = g_ptr_array_new_with_free_func((GDestroyNotify)heap_snapshot_free);
	return summary;
}

void runtime_summary_free(struct runtime_summary *summary)
{
	g_array_unref(summary->managed);
	statistics_clear(&summary->pauses);
	key_table_clear(&summary->value_keys);
	g_array_unref(summary->value_slots);
	key_table_clear(&summary->line_keys);
	g_array_unref(summary->line_hits);
	g_ptr_array_unref(summary->heaps);
	g_free(summary);
}

const char *gc_generation_name(unsigned generation)
{
	static const char *const names[GC_GENERATION_COUNT] = {
		"generation 0", "generation 1", "generation 2", "generation 3", "other",
	};
	return names[generation];
}

const struct statistic *gc_pauses_of(const struct runtime_summary *summary, unsigned generation)
{
	for (guint i = 0; i < summary->pauses.each->len; i++) {
		const struct statistic *pauses =
			&g_array_index(summary->pauses.each, struct statistic, i);
		if (g_str_equal(pauses->name, gc_generation_name(generation)))
			return pauses;
	}
	return NULL;
}

const char *managed_name(const struct profile *profile, uint32_t name)
{
	return name ? profile_string(profile, name) : "[unnamed]";
}

static int compare_managed(const void *left, const void *right, void *order)
{
	uint64_t a = ((const struct managed *)left)->sums[GPOINTER_TO_UINT(order)];
	uint64_t b = ((const struct managed *)right)->sums[GPOINTER_TO_UINT(order)];
	return COMPARE(b, a);
}

GArray *rank_managed(const struct profile *profile, enum managed_sum order, enum managed_sum count,
		     struct managed *total)
{
	*total = (struct managed){ 0 };
	GArray *ranking = g_array_new(FALSE, TRUE, sizeof(struct managed));
	g_auto(key_table) names;
	key_table_init(&names);
	for (guint id = 0; id < profile->runtime->managed->len; id++) {
		const struct managed *part = runtime_managed(profile->runtime, id);
		if (!part->sums[order] && !part->sums[count])
			continue;
		uint32_t rank = key_table_intern(&names, (struct key){ .wide = part->name }, NULL);
		struct managed *whole = ARRAY_ENTRY(ranking, struct managed, rank - 1);
		whole->name = part->name;
		for (unsigned sum = 0; sum < MANAGED_SUM_COUNT; sum++) {
			sum_add(&whole->sums[sum], part->sums[sum]);
			sum_add(&total->sums[sum], part->sums[sum]);
		}
	}
	g_array_sort_with_data(ranking, compare_managed, GUINT_TO_POINTER(order));
	return ranking;
}
