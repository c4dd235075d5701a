/* A span's end carries its name and duration, so a loss misleads nobody. Its beginning matters only
 * if it never ends. */
#include "analysis/profile/marks.h"

#include <math.h>
#include <string.h>

#include "analysis/profile/open_marks.h"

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
	/* A program may make up any number of names, and a brief profile must stay small. */
	if (scene->detail == PROFILE_BRIEF)
		return 0;
	if (event_type_ends_span(type))
		return SPAN;
	if (event_type_begins_span(type))
		return scene->detail == PROFILE_TIMED ? SPAN_BEGIN : 0;
	return event_type_is(type, "counter", 2, FIELD_TYPE(STRING), FIELD_TYPE(REAL)) ? COUNTER
										       : 0;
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
			statistics_add_duration(&scene->profile->spans, name, fields[2]);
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
