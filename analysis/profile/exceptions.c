/* A throw has its stack; the event before it has its type. */
#include "analysis/profile/exceptions.h"

#include "analysis/profile/events.h"
#include "analysis/profile/source_files.h"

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

/* C++ comes last, since the other runtimes use its library. */
static const struct {
	const char *modules[3], *why_none;
} runtimes[] = {
	{ { "mono", "mono-sgen", "libmonosgen*" }, "Nothing was thrown in Mono." },
	{ { "libcoreclr.so" }, "Nothing was thrown in .NET." },
	{ { "[python]" },
	  "Python's own exceptions are not recorded, and its native code threw none." },
	{ { "[java]" }, "Java's own exceptions are not recorded, and its native code threw none." },
	{ { "[javascript]" },
	  "JavaScript's own exceptions are not recorded, and its native code threw none." },
	{ { "libstdc++.so*", "libc++.so*", "libc++abi.so*" }, "Nothing was thrown in C++." },
};

/* Its row, or the number of rows. */
static size_t runtime_of_path(const char *path)
{
	for (size_t row = 0; row < G_N_ELEMENTS(runtimes); row++)
		for (size_t i = 0; i < G_N_ELEMENTS(runtimes->modules); i++)
			if (runtimes[row].modules[i] &&
			    g_pattern_match_simple(runtimes[row].modules[i], end_of_path(path, 0)))
				return row;
	return G_N_ELEMENTS(runtimes);
}

const char *exceptions_why_none(const struct profile *profile)
{
	size_t row = G_N_ELEMENTS(runtimes);
	for (uint32_t id = 1; id <= blob_table_count(&profile->mappings); id++)
		row = MIN(row, runtime_of_path(profile_string(profile,
							      profile_mapping(profile, id)->path)));
	return row < G_N_ELEMENTS(runtimes) ? runtimes[row].why_none : profile->metric->why_none;
}

/* A profile has only the mappings that its rows use, and without throws it has no rows. */
static void keep_runtime_mappings(struct profile *profile, const struct segment *segment)
{
	for (uint32_t id = 1; id < segment->mappings->len; id++) {
		const char *path = g_array_index(segment->mappings, struct stream_mapping, id).path;
		if (runtime_of_path(path) == G_N_ELEMENTS(runtimes))
			continue;
		struct profile_mapping mapping = { .path = profile_intern_string(profile, path) };
		blob_table_intern(&profile->mappings, &mapping, sizeof(mapping), NULL);
	}
}

static void settle(void *data)
{
	struct exceptions *state = data;
	tallies_settle(&state->tallies, state->scene, NULL);
	struct profile *profile = state->scene->profile;
	if (profile->metric == &metrics[METRIC_EXCEPTIONS] && !profile->recorded.samples)
		keep_runtime_mappings(profile, state->scene->segment);
}

const struct event_observer exception_observer = { start, classify, take, settle, finish };
