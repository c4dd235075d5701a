/* Percentiles come from buckets that keep a duration's leading bits. */
#include "analysis/profile/statistics.h"

#include <math.h>
#include <string.h>

#include "analysis/profile/order.h"

#define LEADING_BITS 8

struct bucket {
	uint64_t middle, count;
};

static void clear_statistic(void *data)
{
	g_clear_pointer(&((struct statistic *)data)->buckets, g_array_unref);
}

void statistics_init(struct statistics *statistics)
{
	blob_table_init(&statistics->names);
	statistics->each = g_array_new(FALSE, TRUE, sizeof(struct statistic));
	g_array_set_clear_func(statistics->each, clear_statistic);
}

void statistics_clear(struct statistics *statistics)
{
	blob_table_clear(&statistics->names);
	g_array_unref(statistics->each);
}

static struct statistic *add(struct statistics *statistics, const char *name, double value)
{
	bool is_new;
	uint32_t id = blob_table_intern(&statistics->names, name, strlen(name), &is_new);
	if (is_new) {
		struct statistic first = { .name = blob_table_get(&statistics->names, id)->data,
					   .least = value,
					   .most = value };
		g_array_append_val(statistics->each, first);
	}
	struct statistic *statistic = &g_array_index(statistics->each, struct statistic, id - 1);
	statistic->count++;
	statistic->sum = CLAMP(statistic->sum + value, -DBL_MAX, DBL_MAX);
	statistic->least = MIN(statistic->least, value);
	statistic->most = MAX(statistic->most, value);
	statistic->last = value;
	return statistic;
}

void statistics_add(struct statistics *statistics, const char *name, double value)
{
	if (isfinite(value))
		add(statistics, name, value);
}

static uint64_t middle_of_bucket(uint64_t value)
{
	unsigned bits = g_bit_storage(value);
	if (bits <= LEADING_BITS)
		return value;
	unsigned dropped = bits - LEADING_BITS;
	return (value >> dropped << dropped) + (UINT64_C(1) << (dropped - 1));
}

void statistics_add_duration(struct statistics *statistics, const char *name, uint64_t nanoseconds)
{
	nanoseconds = MIN(nanoseconds, UINT64_C(1) << 62);
	struct statistic *statistic = add(statistics, name, (double)nanoseconds);
	if (!statistic->buckets)
		statistic->buckets = g_array_new(FALSE, FALSE, sizeof(struct bucket));
	GArray *buckets = statistic->buckets;
	struct bucket bucket = { middle_of_bucket(nanoseconds), 0 };
	guint low = 0, high = buckets->len;
	while (low < high) {
		guint probe = (low + high) / 2;
		if (g_array_index(buckets, struct bucket, probe).middle < bucket.middle)
			low = probe + 1;
		else
			high = probe;
	}
	if (low == buckets->len ||
	    g_array_index(buckets, struct bucket, low).middle != bucket.middle)
		g_array_insert_val(buckets, low, bucket);
	g_array_index(buckets, struct bucket, low).count++;
}

bool statistics_have(const struct statistics *statistics, const char *name)
{
	for (guint i = 0; i < statistics->each->len; i++)
		if (g_str_equal(g_array_index(statistics->each, struct statistic, i).name, name))
			return true;
	return false;
}

uint64_t statistic_percentile(const struct statistic *statistic, double share)
{
	if (!statistic->count)
		return 0;
	const struct bucket *bucket = (const void *)statistic->buckets->data;
	for (uint64_t seen = bucket->count; (double)seen < share * (double)statistic->count;)
		seen += (++bucket)->count;
	return CLAMP(bucket->middle, (uint64_t)statistic->least, (uint64_t)statistic->most);
}

static int compare_sums(const void *left, const void *right)
{
	const struct statistic *a = left, *b = right;
	return COMPARE(b->sum, a->sum) ?: strcmp(a->name, b->name);
}

GArray *statistics_rank(const struct statistics *statistics)
{
	GArray *ranking = g_array_new(FALSE, FALSE, sizeof(struct statistic));
	g_array_append_vals(ranking, statistics->each->data, statistics->each->len);
	g_array_sort(ranking, compare_sums);
	return ranking;
}
