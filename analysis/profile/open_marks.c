/* Each is kept as a whole mark, since its segment may be gone at the end. */
#include "analysis/profile/open_marks.h"

#include "analysis/profile/slow_spans.h"

struct open_mark {
	struct mark mark;
	uint64_t start;
	bool is_open;
};

struct open_marks {
	/* A key is a process above a tid, and a slot. Its struct open_mark has the same number. */
	struct key_table keys;
	GArray *slots;
};

struct open_marks *open_marks_new(void)
{
	struct open_marks *marks = g_new(struct open_marks, 1);
	key_table_init(&marks->keys);
	marks->slots = g_array_new(FALSE, TRUE, sizeof(struct open_mark));
	return marks;
}

void open_marks_free(struct open_marks *marks)
{
	key_table_clear(&marks->keys);
	g_array_unref(marks->slots);
	g_free(marks);
}

static struct open_mark *find(const struct event_scene *scene, uint32_t thread, unsigned slot)
{
	struct open_marks *marks = scene->open_marks;
	uint64_t process = event_scene_process(scene, thread);
	uint32_t tid = slot == PAUSE_SLOT ? 0 : SEGMENT_ENTRY(scene->segment, thread, thread)->tid;
	uint32_t id =
		key_table_intern(&marks->keys, (struct key){ process << 32 | tid, slot }, NULL);
	return ARRAY_ENTRY(marks->slots, struct open_mark, id);
}

void open_marks_begin(const struct event_scene *scene, const struct seen_event *seen, unsigned slot,
		      enum mark_kind kind, const char *name)
{
	const struct stream_event *event = seen->event;
	if (scene->detail != PROFILE_TIMED)
		return;
	struct stream_sample context = { .thread = event->thread, .label_set = event->label_set };
	struct open_mark *open = find(scene, event->thread, slot);
	open->start = event->time;
	open->is_open = event->time < scene->window.end &&
			filter_admits(scene->filter, scene->segment, &context) &&
			slow_spans_hold(scene->filter->slow_spans, scene->segment, event->thread,
					event->time);
	if (open->is_open)
		open->mark = event_scene_describe(scene, event->thread, kind, name);
}

void open_marks_end(const struct event_scene *scene, const struct seen_event *seen, unsigned slot)
{
	if (scene->detail == PROFILE_TIMED)
		find(scene, seen->event->thread, slot)->is_open = false;
}

void open_marks_doubt(const struct event_scene *scene, uint64_t time)
{
	GArray *slots = scene->open_marks->slots;
	for (guint i = 0; time < scene->window.end && i < slots->len; i++) {
		struct open_mark *open = &g_array_index(slots, struct open_mark, i);
		open->is_open &= open->start >= time;
	}
}

void open_marks_finish(const struct event_scene *scene, uint64_t end)
{
	GArray *slots = scene->open_marks->slots;
	const struct sample_times *sample_times = &scene->profile->sample_times;
	for (guint i = 0; i < slots->len; i++) {
		struct open_mark *open = &g_array_index(slots, struct open_mark, i);
		if (open->is_open && MAX(open->start + 1, end) > scene->window.start) {
			uint64_t start = MAX(open->start, scene->window.start);
			open->mark.start = sample_times_time(sample_times, start);
			open->mark.end = sample_times_time(sample_times, MAX(start, end));
			open->mark.is_unfinished = true;
			g_array_append_val(sample_times->marks, open->mark);
			scene->profile->has_marks = true;
		}
		open->is_open = false;
	}
}
