/* A throw has its stack; the event before it has its type. */
#include "analysis/profile/events.h"

enum { TYPED = 1, THROWN };

struct exceptions {
	const struct event_scene *scene;
	struct tallies tallies;
};

static void *start(const struct event_scene *scene)
{
	struct exceptions *state = g_new(struct exceptions, 1);
	state->scene = scene;
	tallies_init(&state->tallies, profile_part(scene->profile, METRIC_EXCEPTIONS));
	return state;
}

static void finish(void *data)
{
	tallies_clear(&((struct exceptions *)data)->tallies);
	g_free(data);
}

static unsigned classify(const struct event_scene *scene, const struct stream_event_type *type)
{
	if (event_type_is(type, "exception_throw", 2, FIELD_TYPE(HANDLE), FIELD_TYPE(STACK)))
		return THROWN;
	return scene->detail != PROFILE_BRIEF &&
	       event_type_is(type, "exception_type", 2, FIELD_TYPE(HANDLE), FIELD_TYPE(STRING));
}

static const char *take(void *data, unsigned class, const struct seen_event *seen)
{
	struct exceptions *state = data;
	const struct event_scene *scene = state->scene;
	const struct stream_event *event = seen->event;
	if (class == TYPED) {
		const char *type = segment_string(scene->segment, event->fields[1]);
		if (seen->is_admitted)
			statistics_add(&scene->profile->exception_types, type, 1);
		event_scene_mark(scene, seen, MARK_THROW, type, event->time, event->time);
		return NULL;
	}
	struct stream_sample sample = { .time = event->time,
					.count = 1,
					.weight = 1,
					.thread = event->thread,
					.label_set = event->label_set,
					.stack = event->fields[1] };
	if (profile_record(state->tallies.profile, (struct amount){ 1, 1 }) &&
	    event_scene_holds(scene, event))
		tallies_add(&state->tallies, &sample);
	return NULL;
}

static void settle(void *data)
{
	struct exceptions *state = data;
	tallies_settle(&state->tallies, state->scene, NULL);
}

const struct event_observer exception_observer = { start, classify, take, settle, finish };
