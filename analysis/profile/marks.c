/* A span's end carries its name and duration, so a loss misleads nobody. Its beginning matters only
 * if it never ends. */
#include "analysis/profile/marks.h"

#include <math.h>
#include <string.h>

#include "analysis/profile/open_marks.h"
#include "analysis/profile/outliers.h"

/* A program may make up any number of names, and a brief profile must stay small. */
#define MOST_BRIEF_SPAN_NAMES 64
#define OTHER_SPANS "[other spans]"

enum { SPAN = 1, SPAN_BEGIN, COUNTER };

bool event_type_begins_span(const struct stream_event_type *type)
{
	return event_type_is(type, "span_begin", 2, FIELD_TYPE(STRING), FIELD_TYPE(NUMBER));
}

bool event_type_ends_span(const struct stream_event_type *type)
{
	return event_type_is(type, "span_end", 3, FIELD_TYPE(STRING), FIELD_TYPE(NUMBER),
			     FIELD_TYPE(DURATION));
}

static unsigned classify(const struct event_scene *scene, const struct stream_event_type *type)
{
	if (event_type_ends_span(type))
		return SPAN;
	if (scene->detail == PROFILE_BRIEF)
		return 0;
	if (event_type_begins_span(type))
		return scene->detail == PROFILE_TIMED ? SPAN_BEGIN : 0;
	return event_type_is(type, "counter", 2, FIELD_TYPE(STRING), FIELD_TYPE(REAL)) ? COUNTER
										       : 0;
}

static uint32_t describe_labels(const struct event_scene *scene, uint32_t id)
{
	const struct segment *segment = scene->segment;
	const struct segment_label_set *set = SEGMENT_ENTRY(segment, label_set, id);
	g_autoptr(GString) text = g_string_new(NULL);
	for (uint32_t i = 0; i < set->label_count; i++) {
		const struct segment_label *label =
			SEGMENT_ENTRY(segment, label, set->first_label + i);
		g_string_append_printf(text, "%s%.100s=%.100s", i ? " " : "",
				       segment_string(segment, label->key),
				       segment_string(segment, label->value));
	}
	return profile_intern_string(scene->profile, text->str);
}

static void keep_if_slowest(const struct event_scene *scene, const struct stream_event *event,
			    const char *name)
{
	struct profile *profile = scene->profile;
	uint64_t length = MIN(event->fields[2], INT64_MAX / 4);
	if (!outliers_want_span(profile, length))
		return;
	const struct segment_thread *thread = SEGMENT_ENTRY(scene->segment, thread, event->thread);
	int64_t end = sample_times_time(&profile->sample_times, event->time);
	outliers_add_span(profile, (struct slow_span){
					   .start = end - (int64_t)length,
					   .end = end,
					   .pid = segment_process_of(scene->segment, thread)->pid,
					   .tid = thread->tid,
					   .name = profile_intern_string(profile, name),
					   .labels = describe_labels(scene, event->label_set),
				   });
}

static void count_span(const struct event_scene *scene, const struct stream_event *event,
		       const char *name)
{
	struct statistics *spans = &scene->profile->spans;
	if (scene->detail != PROFILE_BRIEF)
		keep_if_slowest(scene, event, name);
	else if (spans->each->len >= MOST_BRIEF_SPAN_NAMES && !statistics_have(spans, name))
		name = OTHER_SPANS;
	statistics_add_duration(spans, name, event->fields[2]);
}

static const char *take(void *data, unsigned class, const struct seen_event *seen)
{
	const struct event_scene *scene = data;
	/* A timeline also shows a span that ends after its window. */
	if (!seen->is_admitted && (class == COUNTER || scene->detail != PROFILE_TIMED))
		return NULL;
	const uint64_t *fields = seen->event->fields;
	const char *name = segment_string(scene->segment, fields[0]);
	uint64_t time = seen->event->time;
	if (class == SPAN_BEGIN) {
		open_marks_begin(scene, seen, span_slot(fields[1]), MARK_SPAN, name);
		return NULL;
	}
	if (class == SPAN) {
		open_marks_end(scene, seen, span_slot(fields[1]));
		if (seen->event->is_earlier)
			return NULL;
		event_scene_mark(scene, seen, MARK_SPAN, name, time - MIN(fields[2], time), time);
		if (seen->is_admitted)
			count_span(scene, seen->event, name);
		return NULL;
	}
	double value;
	memcpy(&value, &fields[1], sizeof(value));
	statistics_add(&scene->profile->counters, name, value);
	struct mark *mark = isfinite(value)
				    ? event_scene_mark(scene, seen, MARK_COUNTER, name, time, time)
				    : NULL;
	if (mark)
		mark->value = value;
	return NULL;
}

const struct event_observer mark_observer = { .classify = classify, .take = take };
