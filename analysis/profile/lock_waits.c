/* A wait begins with an event that has its stack, and ends with the thread's next one for the same
 * lock. One that has not ended is counted, but has no time. */
#include "analysis/profile/lock_waits.h"

#include "analysis/profile/open_marks.h"

#define MARK_NAME "lock wait"

enum { BEGAN = 1, ENDED, ENDED_WITH_DURATION };

struct open_wait {
	/* The process's number above the thread's id. */
	uint64_t thread;
	uint64_t lock, start;
	struct tally_place place;
	/* It began before a part's start, and is there only for the timeline. */
	bool is_earlier;
};

struct lock_waits {
	const struct event_scene *scene;
	struct tallies tallies;
	/* A set of struct open_wait, by thread. */
	GHashTable *waits;
};

static void *start(const struct event_scene *scene)
{
	struct lock_waits *state = g_new(struct lock_waits, 1);
	state->scene = scene;
	tallies_init(&state->tallies, profile_part(scene->profile, METRIC_LOCK_TIME));
	state->waits = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	return state;
}

static void finish(void *data)
{
	struct lock_waits *state = data;
	tallies_clear(&state->tallies);
	g_hash_table_unref(state->waits);
	g_free(state);
}

static unsigned classify(const struct event_scene *scene, const struct stream_event_type *type)
{
	if (event_type_is(type, "lock_contention", 1, FIELD_TYPE(ADDRESS)) ||
	    event_type_is(type, "monitor_contention", 1, FIELD_TYPE(HANDLE)))
		return event_type_field(type, "stack", FIELD_TYPE(STACK)) >= 0 ? BEGAN : 0;
	if (event_type_is(type, "lock_acquired", 2, FIELD_TYPE(ADDRESS), FIELD_TYPE(DURATION)) ||
	    event_type_is(type, "lock_failed", 2, FIELD_TYPE(ADDRESS), FIELD_TYPE(DURATION)))
		return ENDED_WITH_DURATION;
	return event_type_is(type, "monitor_acquired", 0) ||
			       event_type_is(type, "monitor_failed", 0)
		       ? ENDED
		       : 0;
}

bool event_type_begins_wait(const struct stream_event_type *type)
{
	return classify(NULL, type) == BEGAN;
}

bool event_type_ends_wait(const struct stream_event_type *type)
{
	unsigned class = classify(NULL, type);
	return class == ENDED || class == ENDED_WITH_DURATION;
}

static void begin(struct lock_waits *state, uint64_t thread, const struct seen_event *seen)
{
	const struct stream_event *event = seen->event;
	struct open_wait wait = { .thread = thread,
				  .lock = event->fields[0],
				  .start = event->time,
				  .is_earlier = event->is_earlier };
	struct stream_sample sample = {
		.time = event->time,
		.count = 1,
		.thread = event->thread,
		.label_set = event->label_set,
		.stack = event->fields[event_type_field(seen->type, "stack", FIELD_TYPE(STACK))],
	};
	open_marks_begin(state->scene, seen, WAIT_SLOT, MARK_LOCK_WAIT, MARK_NAME);
	if (!wait.is_earlier &&
	    profile_record(state->tallies.profile, (struct amount){ .samples = 1 }) &&
	    event_scene_holds(state->scene, event))
		wait.place = tallies_add(&state->tallies, &sample);
	g_hash_table_add(state->waits, g_memdup2(&wait, sizeof(wait)));
}

static const char *take(void *data, unsigned class, const struct seen_event *seen)
{
	struct lock_waits *state = data;
	const struct stream_event *event = seen->event;
	uint64_t process = event_scene_process(state->scene, event->thread);
	uint64_t thread =
		process << 32 | SEGMENT_ENTRY(state->scene->segment, thread, event->thread)->tid;
	if (class == BEGAN) {
		begin(state, thread, seen);
		return NULL;
	}
	/* A monitor's object may have moved meanwhile, so only a lock's address is compared. */
	const struct open_wait *wait = g_hash_table_lookup(state->waits, &thread);
	if (!wait || (class == ENDED_WITH_DURATION && wait->lock != event->fields[0]))
		return NULL;
	struct amount amount = { .weight = class == ENDED_WITH_DURATION
						   ? event->fields[1]
						   : event->time - MIN(wait->start, event->time) };
	open_marks_end(state->scene, seen, WAIT_SLOT);
	if (!wait->is_earlier && profile_record(state->tallies.profile, amount))
		tallies_adjust(&state->tallies, wait->place, amount);
	event_scene_mark(state->scene, seen, MARK_LOCK_WAIT, MARK_NAME,
			 event->time - MIN(amount.weight, event->time), event->time);
	g_hash_table_remove(state->waits, &thread);
	return NULL;
}

static void settle(void *data)
{
	struct lock_waits *state = data;
	const struct event_scene *scene = state->scene;
	g_autoptr(GPtrArray) places = g_ptr_array_new();
	GHashTableIter each;
	g_hash_table_iter_init(&each, state->waits);
	for (struct open_wait *wait; g_hash_table_iter_next(&each, (void **)&wait, NULL);)
		g_ptr_array_add(places, &wait->place);
	tallies_settle(&state->tallies, scene, places);
	scene->profile->unfinished_waits = 0;
	for (guint i = 0; i < places->len; i++)
		scene->profile->unfinished_waits +=
			((struct tally_place *)places->pdata[i])->id != 0;
}

const struct event_observer lock_wait_observer = { start, classify, take, settle, finish };
