/* Reads the types of events, and makes marks of them. */
#include "analysis/profile/events.h"

#include <string.h>

#include "analysis/profile/slow_spans.h"

bool event_type_is(const struct stream_event_type *type, const char *name, size_t count, ...)
{
	bool is = strcmp(type->name, name) == 0 && type->field_count >= count;
	va_list types;
	va_start(types, count);
	for (size_t i = 0; is && i < count; i++)
		is = (int)type->fields[i].type == va_arg(types, int);
	va_end(types);
	return is;
}

bool event_type_names_handle(const struct stream_event_type *type)
{
	return type->field_count > 1 && type->fields[1].type == FIELD_TYPE(NAME);
}

int event_type_field(const struct stream_event_type *type, const char *name,
		     Profd__V1__FieldType field_type)
{
	for (size_t i = 0; i < type->field_count; i++)
		if (type->fields[i].type == field_type && strcmp(type->fields[i].name, name) == 0)
			return (int)i;
	return -1;
}

uint32_t event_scene_process(const struct event_scene *scene, uint32_t thread)
{
	const struct segment_process *process =
		segment_process_of(scene->segment, SEGMENT_ENTRY(scene->segment, thread, thread));
	uint64_t identity[] = { process->start_time, process->pid, process->exec_count,
				scene->profile->recording_count };
	return blob_table_intern(scene->processes, identity, sizeof(identity), NULL);
}

static bool is_in_slow_span(const struct event_scene *scene, const struct stream_event *event)
{
	return slow_spans_hold(scene->filter->slow_spans, scene->segment, event->thread,
			       event->time);
}

bool event_scene_holds(const struct event_scene *scene, const struct stream_event *event)
{
	return time_window_holds(scene->window, event->time) && is_in_slow_span(scene, event);
}

/* Whether what ends with @event, after the window, began early enough to reach into it. */
static bool ends_late(const struct event_scene *scene, const struct stream_event *event,
		      uint64_t start)
{
	struct stream_sample context = { .thread = event->thread, .label_set = event->label_set };
	return start < scene->window.end && scene->window.end <= event->time &&
	       filter_admits(scene->filter, scene->segment, &context) &&
	       is_in_slow_span(scene, event);
}

struct mark event_scene_describe(const struct event_scene *scene, uint32_t thread,
				 enum mark_kind kind, const char *name)
{
	struct profile *profile = scene->profile;
	const struct segment_thread *defined = SEGMENT_ENTRY(scene->segment, thread, thread);
	const struct segment_process *process = segment_process_of(scene->segment, defined);
	return (struct mark){
		.kind = kind,
		.pid = process->pid,
		.tid = defined->tid,
		.name = profile_intern_string(profile, name),
		.process_name = profile_intern_string(profile, process->name),
		.thread_name = profile_intern_string(profile, defined->name),
	};
}

struct mark *event_scene_mark(const struct event_scene *scene, const struct seen_event *seen,
			      enum mark_kind kind, const char *name, uint64_t start, uint64_t end)
{
	struct profile *profile = scene->profile;
	GArray *marks = profile->sample_times.marks;
	if (!marks || !(seen->is_admitted || ends_late(scene, seen->event, start)))
		return NULL;
	start = MAX(start, scene->window.start);
	end = MIN(end, scene->window.end);
	struct mark mark = event_scene_describe(scene, seen->event->thread, kind, name);
	mark.start = sample_times_time(&profile->sample_times, MIN(start, end));
	mark.end = sample_times_time(&profile->sample_times, end);
	g_array_append_val(marks, mark);
	profile->has_marks = true;
	return &g_array_index(marks, struct mark, marks->len - 1);
}
