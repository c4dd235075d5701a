/* Deals sample times out to their threads. */
#include "analysis/export/tracks.h"

#include "analysis/profile/order.h"

static void clear_track(void *data)
{
	struct track *track = data;
	g_ptr_array_unref(track->moments);
	g_ptr_array_unref(track->marks);
}

static struct track *find_track(GArray *tracks, struct key_table *keys, uint32_t pid, uint32_t tid)
{
	bool is_new;
	uint32_t id = key_table_intern(keys, (struct key){ pid, tid }, &is_new);
	if (is_new) {
		struct track track = { .pid = pid,
				       .tid = tid,
				       .moments = g_ptr_array_new(),
				       .marks = g_ptr_array_new() };
		g_array_append_val(tracks, track);
	}
	return &g_array_index(tracks, struct track, id - 1);
}

static int compare_moments(const void *first, const void *second)
{
	const struct moment *a = *(void *const *)first, *b = *(void *const *)second;
	return COMPARE(a->time, b->time);
}

static int compare_marks(const void *first, const void *second)
{
	const struct mark *a = *(void *const *)first, *b = *(void *const *)second;
	return COMPARE(a->start, b->start) ?: COMPARE(b->end, a->end);
}

static int compare_tracks(const void *first, const void *second)
{
	const struct track *a = first, *b = second;
	return COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid);
}

GArray *tracks_new(const struct profile *profile)
{
	const struct sample_times *sample_times = &profile->sample_times;
	GArray *tracks = g_array_new(FALSE, FALSE, sizeof(struct track));
	g_array_set_clear_func(tracks, clear_track);
	g_auto(key_table) keys;
	key_table_init(&keys);

	for (guint i = 0; i < sample_times->marks->len; i++) {
		const struct mark *mark = sample_times_mark(sample_times, i);
		struct track *track = find_track(tracks, &keys, mark->pid, mark->tid);
		track->process_name = profile_string(profile, mark->process_name);
		track->name = profile_string(profile, mark->thread_name);
		g_ptr_array_add(track->marks, (void *)mark);
	}
	for (guint i = 0; i < sample_times->moments->len; i++) {
		struct moment *moment = sample_times_moment(sample_times, i);
		if (!moment->row || !moment->weight)
			continue;
		const struct profile_thread *thread =
			profile_thread(profile, profile_row(profile, moment->row).context->thread);
		/* A track has one stack at a time. */
		if (thread->holds_tasks)
			continue;
		struct track *track = find_track(tracks, &keys, thread->pid, thread->tid);
		track->process_name = profile_string(profile, thread->process_name);
		track->name = profile_string(profile, thread->name);
		g_ptr_array_add(track->moments, moment);
	}

	for (guint i = 0; i < tracks->len; i++) {
		g_ptr_array_sort(g_array_index(tracks, struct track, i).moments, compare_moments);
		g_ptr_array_sort(g_array_index(tracks, struct track, i).marks, compare_marks);
	}
	g_array_sort(tracks, compare_tracks);
	return tracks;
}

const char *mark_kind_name(enum mark_kind kind)
{
	static const char *const names[] = {
		[MARK_SPAN] = "span",	[MARK_PAUSE] = "pause",	    [MARK_LOCK_WAIT] = "lock",
		[MARK_THROW] = "throw", [MARK_COUNTER] = "counter",
	};
	return names[kind];
}

int64_t tracks_origin(const GArray *tracks)
{
	int64_t origin = 0;
	for (guint i = 0; i < tracks->len; i++) {
		const struct track *track = &g_array_index(tracks, struct track, i);
		if (track->moments->len)
			origin = MIN(origin, ((struct moment *)track->moments->pdata[0])->time);
		if (track->marks->len)
			origin = MIN(origin, ((struct mark *)track->marks->pdata[0])->start);
	}
	return origin;
}
