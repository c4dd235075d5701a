/* The merge of many sources, with records that are plain numbers. */
#include "base/clock.h"
#include "collectors/timeline/ring_bytes.h"
#include "collectors/timeline/timeline.h"
#include "tests/unit/suite.h"

#define MOST_SOURCES 20
#define MOST_RECORDS 50

struct delivery {
	uint64_t time;
	unsigned rank;
};

struct list {
	struct timeline_source source;
	uint64_t times[MOST_RECORDS];
	unsigned rank, count, next;
	GArray *deliveries;
};

static bool peek(struct timeline_source *source, uint64_t *time)
{
	const struct list *list = (struct list *)source;
	if (list->next < list->count)
		*time = list->times[list->next];
	return list->next < list->count;
}

static void deliver(struct timeline_source *source)
{
	struct list *list = (struct list *)source;
	struct delivery delivery = { list->times[list->next++], list->rank };
	g_array_append_val(list->deliveries, delivery);
}

static int compare_deliveries(const void *first, const void *second)
{
	const struct delivery *a = first, *b = second;
	return a->time != b->time ? (a->time > b->time ? 1 : -1) : (int)a->rank - (int)b->rank;
}

START_TEST(delivers_what_a_sort_would_and_nothing_early)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	g_autoptr(timeline) timeline = timeline_new();
	g_autoptr(GArray) delivered = g_array_new(FALSE, FALSE, sizeof(struct delivery));
	g_autoptr(GArray) sorted = g_array_new(FALSE, FALSE, sizeof(struct delivery));
	struct list lists[MOST_SOURCES];
	for (int rank = 0; rank < _i; rank++) {
		struct list *list = &lists[rank];
		*list = (struct list){ { peek, deliver }, .rank = rank, .deliveries = delivered };
		list->count = g_rand_int_range(random, 0, MOST_RECORDS);
		for (uint64_t i = 0, time = 1; i < list->count; i++) {
			list->times[i] = time += g_rand_int_range(random, 0, 4);
			g_array_append_val(sorted, ((struct delivery){ time, rank }));
		}
		timeline_add(timeline, &list->source);
	}
	g_array_sort(sorted, compare_deliveries);

	guint due = 0;
	for (uint64_t now = 0; now < 200; now += g_rand_int_range(random, 1, 30)) {
		timeline_advance(timeline, now);
		for (; due < sorted->len && g_array_index(sorted, struct delivery, due).time <= now;
		     due++) {
			ck_assert_uint_lt(due, delivered->len);
			ck_assert(!compare_deliveries(
				&g_array_index(sorted, struct delivery, due),
				&g_array_index(delivered, struct delivery, due)));
		}
		ck_assert_uint_eq(delivered->len, due);
	}
	ck_assert_uint_eq(due, sorted->len);
	ck_assert_uint_eq(timeline->late_count, 0);
}
END_TEST

START_TEST(a_record_behind_the_watermark_is_delivered_and_counted)
{
	g_autoptr(timeline) timeline = timeline_new();
	g_autoptr(GArray) delivered = g_array_new(FALSE, FALSE, sizeof(struct delivery));
	struct list list = { { peek, deliver }, .deliveries = delivered };
	timeline_add(timeline, &list.source);
	timeline_advance(timeline, 10 * SECOND);
	uint64_t watermark = timeline->watermark;
	ck_assert(watermark > 9 * SECOND && watermark < 10 * SECOND);

	list.times[list.count++] = watermark - 1;
	list.times[list.count++] = watermark;
	timeline_advance(timeline, 10 * SECOND);
	ck_assert_uint_eq(delivered->len, 2);
	ck_assert_uint_eq(timeline->late_count, 1);

	list.times[list.count++] = 10 * SECOND;
	timeline_remove(timeline, &list.source);
	timeline_advance(timeline, 11 * SECOND);
	ck_assert_uint_eq(delivered->len, 2);
}
END_TEST

START_TEST(a_record_that_runs_over_the_end_of_a_ring_is_joined)
{
	struct ring_bytes ring = { .data = (const uint8_t *)"abcdefgh", .size = 8 };
	ck_assert_ptr_eq(ring_bytes_at(&ring, 20, 4), ring.data + 4);
	ck_assert_mem_eq(ring_bytes_at(&ring, 22, 5), "ghabc", 5);
	g_free(ring.joined);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, delivers_what_a_sort_would_and_nothing_early, 0, MOST_SOURCES);
	tcase_add_test(tests, a_record_behind_the_watermark_is_delivered_and_counted);
	tcase_add_test(tests, a_record_that_runs_over_the_end_of_a_ring_is_joined);
}
