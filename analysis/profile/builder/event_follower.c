/* Checks and counts events, and knows which observers want each type. */
#include "analysis/profile/builder/event_follower.h"

#include <string.h>

#include "analysis/profile/allocations.h"
#include "analysis/profile/events.h"
#include "analysis/profile/lock_waits.h"
#include "analysis/profile/marks.h"
#include "proto/event_cursor.h"

static const struct event_observer *const observers[] = {
	&allocation_observer, &exception_observer, &lock_wait_observer,
	&mark_observer,	      &runtime_observer,
};

#define OBSERVER_COUNT G_N_ELEMENTS(observers)

struct route_stop {
	const char *(*take)(void *state, unsigned class, const struct seen_event *seen);
	void *state;
	unsigned class;
};

/* What to do with the events of one of the segment's types. */
struct route {
	/* Its entry in the profile's counts. */
	uint32_t count_id;
	bool has_numbers_of_the_segment;
	/* How many of the present batch's were admitted. */
	uint64_t uncounted;
	/* The observers that want it, up to an empty one. */
	struct route_stop stops[OBSERVER_COUNT + 1];
};

struct event_follower {
	const struct event_scene *scene;
	void *states[OBSERVER_COUNT];
	/* Of struct route, by type. */
	GArray *routes;
};

struct event_follower *event_follower_new(const struct event_scene *scene)
{
	struct event_follower *follower = g_new(struct event_follower, 1);
	follower->scene = scene;
	follower->routes = g_array_new(FALSE, TRUE, sizeof(struct route));
	for (size_t i = 0; i < OBSERVER_COUNT; i++)
		follower->states[i] =
			observers[i]->start ? observers[i]->start(scene) : (void *)scene;
	return follower;
}

void event_follower_free(struct event_follower *follower)
{
	for (size_t i = 0; i < OBSERVER_COUNT; i++)
		if (observers[i]->free)
			observers[i]->free(follower->states[i]);
	g_array_unref(follower->routes);
	g_free(follower);
}

static bool is_a_number_of_the_segment(Profd__V1__FieldType type)
{
	return type == FIELD_TYPE(STRING) || type == FIELD_TYPE(NAME) || type == FIELD_TYPE(STACK);
}

static struct route make_route(const struct event_follower *follower,
			       const struct stream_event_type *type)
{
	const struct event_scene *scene = follower->scene;
	struct route route = { .count_id = profile_intern_event(scene->profile, type->name,
								type->group) };
	for (size_t i = 0; i < type->field_count; i++)
		route.has_numbers_of_the_segment |=
			is_a_number_of_the_segment(type->fields[i].type);
	struct route_stop *stop = route.stops;
	for (size_t i = 0; i < OBSERVER_COUNT; i++) {
		unsigned class = observers[i]->classify(scene, type);
		if (class)
			*stop++ = (struct route_stop){ observers[i]->take, follower->states[i],
						       class };
	}
	return route;
}

static const char *check_numbers(const struct segment *segment, const struct seen_event *seen)
{
	for (size_t i = 0; i < seen->type->field_count; i++) {
		Profd__V1__FieldType type = seen->type->fields[i].type;
		guint limit =
			type == FIELD_TYPE(STACK) ? segment->stacks->len : segment->strings->len;
		if (is_a_number_of_the_segment(type) && seen->event->fields[i] >= limit)
			return "an event uses a string or a stack that was never defined";
	}
	return NULL;
}

static struct route *route_of(const struct event_follower *follower, uint32_t type)
{
	return &g_array_index(follower->routes, struct route, type);
}

static const char *check_run(const struct event_scene *scene, const Profd__V1__EventBatch *batch,
			     size_t run, bool *is_admitted)
{
	struct stream_sample context = { .thread = batch->run_threads[run],
					 .label_set = batch->run_label_sets[run] };
	const char *fault = segment_check_sample(scene->segment, &context);
	*is_admitted = !fault && filter_admits(scene->filter, scene->segment, &context);
	return fault;
}

static void count_events(const struct event_follower *follower, const Profd__V1__EventBatch *batch,
			 uint32_t type, uint64_t more)
{
	struct event_count *count =
		profile_event(follower->scene->profile, route_of(follower, type)->count_id);
	*(batch->earlier ? &count->earlier : &count->raised) += more;
}

static bool needs_only_counting(const struct event_follower *follower,
				const Profd__V1__EventBatch *batch)
{
	for (size_t i = 0; i < batch->n_tables; i++) {
		const struct route *route = route_of(follower, batch->tables[i]->type);
		if (route->has_numbers_of_the_segment || route->stops[0].take)
			return false;
	}
	const struct event_scene *scene = follower->scene;
	return !scene->window.start && scene->window.end == UINT64_MAX &&
	       !scene->filter->slow_spans;
}

/* Reads no field and no time, which makes a flood cheap. */
static const char *count_batch(struct event_follower *follower, const Profd__V1__EventBatch *batch)
{
	for (size_t run = 0, at = 0; run < batch->n_run_lengths; at += batch->run_lengths[run++]) {
		bool is_admitted;
		const char *fault = check_run(follower->scene, batch, run, &is_admitted);
		if (fault)
			return fault;
		uint32_t length = is_admitted ? batch->run_lengths[run] : 0;
		if (length && !batch->n_table_indexes)
			count_events(follower, batch, batch->tables[0]->type, length);
		for (size_t i = at; batch->n_table_indexes && i < at + length; i++)
			count_events(follower, batch, batch->tables[batch->table_indexes[i]]->type,
				     1);
	}
	return NULL;
}

/* Follows the run that @cursor has just entered. */
static const char *follow_run(struct event_follower *follower, struct event_cursor *cursor,
			      const struct stream_event_type *types)
{
	const struct event_scene *scene = follower->scene;
	bool admits_run;
	const char *fault = check_run(scene, cursor->batch, cursor->next_run - 1, &admits_run);
	const struct time_window window = admits_run ? scene->window : (struct time_window){ 0 };
	struct route *routes = (struct route *)follower->routes->data;
	struct seen_event seen = { .event = &cursor->event };
	while (!fault && cursor->next < cursor->end_of_run) {
		event_cursor_step_in_run(cursor);
		struct route *route = &routes[cursor->event.type];
		seen.type = &types[cursor->event.type];
		seen.is_admitted = time_window_holds(window, cursor->event.time);
		if (G_UNLIKELY(scene->filter->slow_spans) && seen.is_admitted)
			seen.is_admitted = event_scene_holds(scene, seen.event);
		route->uncounted += seen.is_admitted;
		if (G_UNLIKELY(route->has_numbers_of_the_segment))
			fault = check_numbers(scene->segment, &seen);
		for (const struct route_stop *stop = route->stops; !fault && stop->take; stop++)
			fault = stop->take(stop->state, stop->class, &seen);
	}
	return fault;
}

static const char *follow_batch(struct event_follower *follower, struct event_cursor *cursor,
				const struct stream_event_type *types)
{
	const char *fault = NULL;
	while (!fault && event_cursor_enter_run(cursor))
		fault = follow_run(follower, cursor, types);
	for (size_t i = 0; i < cursor->batch->n_tables; i++) {
		uint32_t type = cursor->tables[i].type;
		count_events(follower, cursor->batch, type, route_of(follower, type)->uncounted);
		route_of(follower, type)->uncounted = 0;
	}
	return fault;
}

const char *event_follower_add(struct event_follower *follower, const Profd__V1__EventBatch *batch)
{
	const struct event_scene *scene = follower->scene;
	const GArray *type_array = scene->segment->event_types;
	const struct stream_event_type *types = (const void *)type_array->data;
	for (guint type = MAX(follower->routes->len, 1); type < type_array->len; type++)
		*ARRAY_ENTRY(follower->routes, struct route, type) =
			make_route(follower, &types[type]);

	g_auto(event_cursor) cursor;
	const char *fault = event_cursor_start(&cursor, batch, types, type_array->len);
	if (fault)
		return fault;
	scene->profile->recorded_events += batch->earlier ? 0 : batch->n_time_deltas;
	return needs_only_counting(follower, batch) ? count_batch(follower, batch)
						    : follow_batch(follower, &cursor, types);
}

void event_follower_settle(struct event_follower *follower)
{
	for (size_t i = 0; i < OBSERVER_COUNT; i++)
		if (observers[i]->settle)
			observers[i]->settle(follower->states[i]);
}

void event_follower_restart(struct event_follower *follower)
{
	g_array_set_size(follower->routes, 0);
}
