/* A wait is taken to reach half a period beyond the first and the last tick that saw it. */
#include "analysis/profile/builder/wait_follower.h"

#include "analysis/profile/order.h"
#include "analysis/profile/outliers.h"

#define FEWEST_WAITS_TO_PRUNE 1024

struct seen_wait {
	int64_t first_tick, last_tick;
	/* Between its last ticks, which is more than was asked for where the rate was lowered. */
	int64_t period;
	/* That of its last sample. Its id is 0 where there is no wait. */
	struct tally_place place;
	bool began_earlier;
};

struct wait_list {
	/* Of struct seen_wait. */
	GArray *waits;
	guint prune_at;
};

struct wait_follower {
	const struct event_scene *scene;
	/* Of the recording that is being read. */
	int64_t start, period;
	/* A key is a process and a tid. Its latest struct seen_wait has the same number. */
	struct key_table threads;
	GArray *latest;
	/* The numbers of those that have a sample in this segment. */
	GArray *touched;
	/* What has ended in this segment, and before it. */
	struct wait_list ended, earlier;
};

struct wait_follower *wait_follower_new(const struct event_scene *scene)
{
	struct wait_follower *follower = g_new(struct wait_follower, 1);
	*follower = (struct wait_follower){
		.scene = scene,
		.latest = g_array_new(FALSE, TRUE, sizeof(struct seen_wait)),
		.touched = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.ended.waits = g_array_new(FALSE, FALSE, sizeof(struct seen_wait)),
		.earlier.waits = g_array_new(FALSE, FALSE, sizeof(struct seen_wait)),
	};
	key_table_init(&follower->threads);
	return follower;
}

void wait_follower_free(struct wait_follower *follower)
{
	key_table_clear(&follower->threads);
	g_array_unref(follower->latest);
	g_array_unref(follower->touched);
	g_array_unref(follower->ended.waits);
	g_array_unref(follower->earlier.waits);
	g_free(follower);
}

static int64_t on_axis(const struct wait_follower *follower, uint64_t time)
{
	return sample_times_time(&follower->scene->profile->sample_times, time);
}

void wait_follower_begin(struct wait_follower *follower, uint64_t start, uint64_t period)
{
	follower->start = on_axis(follower, start);
	follower->period = (int64_t)MIN(period, UINT32_MAX);
}

static int compare_places(const struct seen_wait *a, const struct seen_wait *b)
{
	return COMPARE(a->place.is_settled, b->place.is_settled)
		       ?: COMPARE(a->place.id, b->place.id);
}

static int compare_waits(const void *left, const void *right)
{
	const struct seen_wait *a = left, *b = right;
	return compare_places(a, b)
		       ?: COMPARE(b->last_tick - b->first_tick, a->last_tick - a->first_tick);
}

/* Keeps the memory in proportion to the rows, whatever the length of the recording. */
static void prune(struct wait_list *list)
{
	g_array_sort(list->waits, compare_waits);
	struct seen_wait *waits = (struct seen_wait *)list->waits->data;
	guint kept = 0;
	for (guint i = 0; i < list->waits->len; i++)
		if (waits[i].place.id &&
		    (kept < MOST_WAITS_OF_A_KIND ||
		     compare_places(&waits[kept - MOST_WAITS_OF_A_KIND], &waits[i])))
			waits[kept++] = waits[i];
	g_array_set_size(list->waits, kept);
	list->prune_at = 2 * kept;
}

static void add_to_list(struct wait_list *list, const void *waits, guint count)
{
	g_array_append_vals(list->waits, waits, count);
	if (list->waits->len >= MAX(list->prune_at, FEWEST_WAITS_TO_PRUNE))
		prune(list);
}

void wait_follower_add(struct wait_follower *follower, const struct stream_sample *sample,
		       struct tally_place place)
{
	const struct event_scene *scene = follower->scene;
	if (!sample->wait_start || scene->detail == PROFILE_BRIEF)
		return;
	struct key thread = { event_scene_process(scene, sample->thread),
			      SEGMENT_ENTRY(scene->segment, thread, sample->thread)->tid };
	uint32_t id = key_table_intern(&follower->threads, thread, NULL);
	struct seen_wait *wait = ARRAY_ENTRY(follower->latest, struct seen_wait, id);
	int64_t first = on_axis(follower, MIN(sample->wait_start, sample->time)),
		last = on_axis(follower, sample->time);
	int64_t period = MAX(follower->period,
			     (int64_t)MIN(sample->weight / MAX(sample->count, 1), UINT32_MAX));
	if (!wait->place.id || wait->place.is_settled)
		g_array_append_val(follower->touched, id);
	/* Each header sets the clock anew, so the starts of one wait's samples may differ a little.
	 */
	if (wait->place.id && first <= wait->last_tick && wait->last_tick <= last) {
		wait->last_tick = last;
		wait->period = period;
		wait->place = place;
		return;
	}
	if (wait->place.id)
		add_to_list(&follower->ended, wait, 1);
	/* Ticks lie up to one and a half periods apart. */
	*wait = (struct seen_wait){ first, last, period, place,
				    first < follower->start + 2 * period };
}

GPtrArray *wait_follower_places(struct wait_follower *follower)
{
	GPtrArray *places = g_ptr_array_new();
	for (guint i = 0; i < follower->touched->len; i++) {
		uint32_t id = g_array_index(follower->touched, uint32_t, i);
		g_ptr_array_add(places,
				&g_array_index(follower->latest, struct seen_wait, id).place);
	}
	for (guint i = 0; i < follower->ended.waits->len; i++)
		g_ptr_array_add(places,
				&g_array_index(follower->ended.waits, struct seen_wait, i).place);
	return places;
}

void wait_follower_restart(struct wait_follower *follower)
{
	add_to_list(&follower->earlier, follower->ended.waits->data, follower->ended.waits->len);
	g_array_set_size(follower->ended.waits, follower->ended.prune_at = 0);
	g_array_set_size(follower->touched, 0);
}

void wait_follower_finish(struct wait_follower *follower, uint64_t end)
{
	GArray *waits = follower->earlier.waits;
	g_array_append_vals(waits, follower->latest->data, follower->latest->len);
	g_array_set_size(follower->latest, 0);
	prune(&follower->earlier);
	int64_t limit = on_axis(follower, end);
	for (guint i = 0; i < waits->len; i++) {
		const struct seen_wait *seen = &g_array_index(waits, struct seen_wait, i);
		int64_t margin = follower->period / 2;
		bool goes_on = ABS(limit - seen->last_tick) < 2 * seen->period;
		struct long_wait wait = { .start = seen->first_tick - margin,
					  .end = seen->last_tick + margin,
					  .row = seen->place.id,
					  .is_cut = seen->began_earlier || goes_on };
		if (goes_on)
			wait.end = CLAMP(limit, seen->last_tick, wait.end);
		if (seen->began_earlier && seen->first_tick >= follower->start)
			wait.start = MAX(wait.start, follower->start);
		/* A thread that waited all the time was idle, and its wait has no time to show. */
		if (!seen->began_earlier || !goes_on)
			g_array_append_val(follower->scene->profile->long_waits, wait);
	}
	g_array_set_size(waits, 0);
}
