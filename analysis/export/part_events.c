/* Follows names and frees itself, and leaves what lasts a while to part_intervals.c,
 * part_calls.c and part_mappings.c. */
#include "analysis/export/part_events.h"

#include "analysis/export/part_calls.h"
#include "analysis/export/part_intervals.h"
#include "analysis/export/part_mappings.h"
#include "analysis/export/saved_event.h"
#include "analysis/profile/allocations.h"
#include "analysis/profile/mapped_memory.h"
#include "analysis/profile/slow_spans.h"
#include "proto/event_cursor.h"

enum role { ROLE_NONE, ROLE_NAME, ROLE_ALLOCATION, ROLE_FREE, ROLE_FREE_ALL, ROLE_MAPPING };

struct type_facts {
	enum role role;
	enum interval_role interval;
	enum call_role call;
	/* For each field, the space of a handle that may have a name; or 0. */
	GQuark spaces[STREAM_MAX_FIELDS];
};

struct handle {
	/* A name that the copy does not have yet, or NULL. */
	struct saved_event *name;
	bool is_used, is_named;
};

struct part_events {
	const struct part_scene *scene;
	/* Of struct type_facts, by the segment's types. */
	GArray *types;
	/* Numbers that hold across segments: of processes, and of a space within a process. */
	struct blob_table processes;
	struct key_table spaces;
	/* Of struct handle, by the numbers of @handle_keys. */
	struct key_table handle_keys;
	GArray *handles;
	/* A set of struct key, each a block and its process: copied, and not yet freed. */
	GHashTable *blocks;
	struct part_intervals *intervals;
	struct part_calls *calls;
	struct part_mappings *mappings;
};

static void clear_handle(void *handle)
{
	g_clear_pointer(&((struct handle *)handle)->name, saved_event_free);
}

struct part_events *part_events_new(const struct part_scene *scene)
{
	struct part_events *events = g_new(struct part_events, 1);
	*events = (struct part_events){
		.scene = scene,
		.types = g_array_new(FALSE, FALSE, sizeof(struct type_facts)),
		.handles = g_array_new(FALSE, TRUE, sizeof(struct handle)),
		.blocks = g_hash_table_new_full(key_hash, key_equal, g_free, NULL),
		.intervals = part_intervals_new(scene),
		.calls = part_calls_new(scene),
		.mappings = part_mappings_new(scene),
	};
	g_array_set_clear_func(events->handles, clear_handle);
	blob_table_init(&events->processes);
	key_table_init(&events->spaces);
	key_table_init(&events->handle_keys);
	return events;
}

void part_events_free(struct part_events *events)
{
	g_array_unref(events->types);
	blob_table_clear(&events->processes);
	key_table_clear(&events->spaces);
	key_table_clear(&events->handle_keys);
	g_array_unref(events->handles);
	g_hash_table_unref(events->blocks);
	part_intervals_free(events->intervals);
	part_calls_free(events->calls);
	part_mappings_free(events->mappings);
	g_free(events);
}

static struct type_facts learn_type(const struct stream_event_type *type)
{
	struct type_facts facts = { .interval = interval_role_of(type),
				    .call = call_role_of(type) };
	/* Objects have no names, and are too many to keep track of. */
	for (size_t i = 0; i < type->field_count; i++)
		if (type->fields[i].type == FIELD_TYPE(HANDLE) &&
		    !g_str_equal(type->fields[i].space, "object"))
			facts.spaces[i] = g_quark_from_string(type->fields[i].space);
	facts.role = event_type_names_handle(type) && facts.spaces[0] ? ROLE_NAME
		     : event_type_frees(type)			      ? ROLE_FREE
		     : event_type_frees_all(type)		      ? ROLE_FREE_ALL
		     : event_type_changes_mappings(type)	      ? ROLE_MAPPING
		     : event_type_allocates(type)		      ? ROLE_ALLOCATION
								      : ROLE_NONE;
	return facts;
}

static struct handle *find_handle(struct part_events *events, uint32_t process, GQuark space,
				  uint64_t value)
{
	struct key key = { value, key_table_intern(&events->spaces, (struct key){ space, process },
						   NULL) };
	uint32_t id = key_table_intern(&events->handle_keys, key, NULL);
	return ARRAY_ENTRY(events->handles, struct handle, id);
}

static void write_name(const struct part_scene *scene, struct handle *handle, uint32_t thread)
{
	saved_event_write(handle->name, scene->stream,
			  excerpt_anonymous_thread(scene->excerpt, thread), scene->start_time,
			  scene->start_time);
	clear_handle(handle);
	handle->is_named = true;
}

static void take_name(struct part_events *events, const struct seen_event *seen,
		      struct handle *handle)
{
	clear_handle(handle);
	handle->is_named |= seen->is_admitted;
	if (seen->is_admitted)
		return;
	handle->name = saved_event_new(seen->type, seen->event, events->scene->segment);
	if (handle->is_used && !handle->is_named)
		write_name(events->scene, handle, seen->event->thread);
}

/* A field of an event in hand. */
struct use {
	struct part_events *events;
	uint32_t process, thread;
	GQuark space;
};

static void use_handle(uint64_t value, void *data)
{
	const struct use *use = data;
	if (!use->space)
		return;
	struct handle *handle = find_handle(use->events, use->process, use->space, value);
	handle->is_used = true;
	if (handle->name)
		write_name(use->events->scene, handle, use->thread);
}

/* Any thread may free a chosen block. */
static void take_block(struct part_events *events, const struct seen_event *seen, enum role role,
		       uint32_t process)
{
	const struct part_scene *scene = events->scene;
	struct key block = { role == ROLE_FREE_ALL ? 0 : allocation_identity(seen), process };
	bool was_copied = role == ROLE_FREE_ALL ? seen->event->time >= scene->window.start
						: g_hash_table_remove(events->blocks, &block);
	if (role == ROLE_ALLOCATION && seen->is_admitted && block.wide)
		g_hash_table_add(events->blocks, g_memdup2(&block, sizeof(block)));
	if (role == ROLE_ALLOCATION)
		part_mappings_take_block(events->mappings, seen, process, block.wide);
	if (role == ROLE_ALLOCATION || !was_copied || seen->is_admitted ||
	    seen->event->time >= scene->window.end)
		return;
	struct stream_event bare = *seen->event;
	bare.label_set = 0;
	excerpt_add_event_as(scene->excerpt, &bare,
			     excerpt_anonymous_thread(scene->excerpt, bare.thread));
}

static void take_event(struct part_events *events, const struct stream_event *event,
		       uint32_t process, bool passes)
{
	const struct part_scene *scene = events->scene;
	const struct type_facts *facts =
		&g_array_index(events->types, struct type_facts, event->type);
	/* What held before the recording is the whole process's, though one thread stands for it.
	 */
	bool is_a_threads =
		facts->interval || facts->call == CALL_ENTER || facts->call == COMPILE_BEGIN;
	if (event->is_earlier && !is_a_threads && !filter_takes_whole_processes(scene->filter))
		passes = false;
	passes = passes && slow_spans_hold(scene->filter->slow_spans, scene->segment, event->thread,
					   event->time);
	struct seen_event seen = { event, segment_event_type(scene->segment, event->type),
				   passes && time_window_holds(scene->window, event->time) };
	if (facts->role == ROLE_NAME)
		take_name(events, &seen,
			  find_handle(events, process, facts->spaces[0], event->fields[0]));
	else if (facts->role == ROLE_MAPPING)
		part_mappings_take(events->mappings, &seen, process);
	else if (facts->role != ROLE_NONE)
		take_block(events, &seen, facts->role, process);
	if (facts->interval)
		part_intervals_take(events->intervals, facts->interval, &seen, process, passes);
	struct use use = { events, process, event->thread, facts->spaces[0] };
	if (facts->call)
		part_calls_take(events->calls, facts->call, &seen, process, use_handle, &use);
	if (!seen.is_admitted)
		return;
	for (size_t i = 0; i < seen.type->field_count; i++) {
		use.space = facts->spaces[i];
		use_handle(event->fields[i], &use);
	}
	excerpt_add_event(scene->excerpt, event);
}

static void take_run(struct part_events *events, struct event_cursor *cursor)
{
	const struct part_scene *scene = events->scene;
	size_t run = cursor->next_run - 1;
	struct stream_sample context = { .thread = cursor->batch->run_threads[run],
					 .label_set = cursor->batch->run_label_sets[run] };
	const struct segment_process *of = segment_process_of(
		scene->segment, SEGMENT_ENTRY(scene->segment, thread, context.thread));
	uint64_t identity[] = { of->start_time, of->pid, of->exec_count };
	uint32_t process = blob_table_intern(&events->processes, identity, sizeof(identity), NULL);
	bool is_process_chosen = filter_admits_pid(scene->filter, of->pid);
	bool passes = filter_admits(scene->filter, scene->segment, &context);
	while (cursor->next < cursor->end_of_run) {
		event_cursor_step_in_run(cursor);
		if (is_process_chosen)
			take_event(events, &cursor->event, process, passes);
	}
}

void part_events_add(struct part_events *events, const Profd__V1__EventBatch *batch)
{
	const struct segment *segment = events->scene->segment;
	while (events->types->len < segment->event_types->len) {
		struct type_facts facts =
			learn_type(segment_event_type(segment, events->types->len));
		g_array_append_val(events->types, facts);
	}
	g_auto(event_cursor) cursor;
	event_cursor_start(&cursor, batch, segment_event_type(segment, 0), events->types->len);
	while (event_cursor_enter_run(&cursor))
		take_run(events, &cursor);
}

void part_events_restart(struct part_events *events)
{
	g_array_set_size(events->types, 0);
}

void part_events_finish(struct part_events *events)
{
	part_intervals_finish(events->intervals);
}
