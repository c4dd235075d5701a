/* A merge over a heap of the sources' next records. */
#include "collectors/timeline/timeline.h"

#include "base/clock.h"

/* A record is stamped before it is written, and a busy host may hold its writer up between. */
#define WRITING_DELAY (50 * MILLISECOND)

struct head {
	uint64_t time;
	unsigned rank;
	struct timeline_source *source;
};

struct timeline *timeline_new(void)
{
	struct timeline *timeline = g_new0(struct timeline, 1);
	timeline->sources = g_ptr_array_new();
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	g_ptr_array_unref(timeline->sources);
	g_free(timeline);
}

void timeline_add(struct timeline *timeline, struct timeline_source *source)
{
	g_ptr_array_add(timeline->sources, source);
}

void timeline_remove(struct timeline *timeline, struct timeline_source *source)
{
	g_ptr_array_remove(timeline->sources, source);
}

static bool comes_before(const struct head *a, const struct head *b)
{
	return a->time != b->time ? a->time < b->time : a->rank < b->rank;
}

static void sift_down(struct head *heap, unsigned count, unsigned at)
{
	for (unsigned child; (child = 2 * at + 1) < count; at = child) {
		if (child + 1 < count && comes_before(&heap[child + 1], &heap[child]))
			child++;
		if (!comes_before(&heap[child], &heap[at]))
			return;
		struct head parent = heap[at];
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

static bool peek_until(struct head *head, uint64_t time)
{
	return head->source->peek(head->source, &head->time) && head->time <= time;
}

void timeline_advance(struct timeline *timeline, uint64_t time)
{
	g_autofree struct head *heap = g_new(struct head, timeline->sources->len + 1);
	unsigned count = 0;
	for (unsigned rank = 0; rank < timeline->sources->len; rank++) {
		heap[count] =
			(struct head){ .rank = rank, .source = timeline->sources->pdata[rank] };
		count += peek_until(&heap[count], time);
	}
	for (unsigned at = count / 2; at-- > 0;)
		sift_down(heap, count, at);

	while (count > 0) {
		timeline->late_count += heap[0].time < timeline->watermark;
		heap[0].source->deliver(heap[0].source);
		if (!peek_until(&heap[0], time))
			heap[0] = heap[--count];
		sift_down(heap, count, 0);
	}
	if (time > timeline->watermark + WRITING_DELAY)
		timeline->watermark = time - WRITING_DELAY;
}
