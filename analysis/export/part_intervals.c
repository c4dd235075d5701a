/* Saves what begins before the part, until its thread shows whether it lasted into it. */
#include "analysis/export/part_intervals.h"

#include <profd/agent.h>

#include "analysis/export/saved_event.h"
#include "analysis/profile/lock_waits.h"
#include "analysis/profile/marks.h"
#include "analysis/profile/open_marks.h"

/* A pause has a few phases. */
#define MOST_PHASES 16

/* Pauses are kept under tid 0, since two threads may raise their ends. */
struct thread {
	/* The process's number above the tid. */
	uint64_t key;
	/* Sets of slots: the beginnings that are saved, and those that the copy has. */
	uint64_t saved, written;
	/* Of struct saved_event, by slot; or a pause's phases in order. */
	GPtrArray *events;
	/* The segment that defined it may be gone when those are written. */
	struct stream_process process;
	char *process_name, *name;
};

struct part_intervals {
	const struct part_scene *scene;
	/* A set of struct thread. */
	GHashTable *threads;
};

enum interval_role interval_role_of(const struct stream_event_type *type)
{
	if (event_type_begins_span(type))
		return INTERVAL_SPAN_BEGIN;
	if (event_type_ends_span(type))
		return INTERVAL_SPAN_END;
	if (event_type_begins_wait(type))
		return INTERVAL_WAIT_BEGIN;
	if (event_type_ends_wait(type))
		return INTERVAL_WAIT_END;
	return event_type_is(type, "gc_event", 2, FIELD_TYPE(NUMBER), FIELD_TYPE(NUMBER))
		       ? INTERVAL_GC_PHASE
		       : INTERVAL_NONE;
}

static void free_thread(void *data)
{
	struct thread *thread = data;
	g_ptr_array_unref(thread->events);
	g_free(thread->process_name);
	g_free(thread->name);
	g_free(thread);
}

struct part_intervals *part_intervals_new(const struct part_scene *scene)
{
	struct part_intervals *intervals = g_new(struct part_intervals, 1);
	*intervals = (struct part_intervals){
		.scene = scene,
		.threads = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_thread, NULL)
	};
	return intervals;
}

void part_intervals_free(struct part_intervals *intervals)
{
	g_hash_table_unref(intervals->threads);
	g_free(intervals);
}

static struct thread *find_thread(struct part_intervals *intervals, uint32_t process, uint32_t tid)
{
	uint64_t key = (uint64_t)process << 32 | tid;
	struct thread *thread = g_hash_table_lookup(intervals->threads, &key);
	if (!thread) {
		thread = g_new(struct thread, 1);
		*thread = (struct thread){
			.key = key, .events = g_ptr_array_new_with_free_func(saved_event_free)
		};
		g_hash_table_add(intervals->threads, thread);
	}
	return thread;
}

static void save(const struct segment *segment, struct thread *thread, unsigned slot,
		 const struct seen_event *seen)
{
	const struct segment_thread *defined = SEGMENT_ENTRY(segment, thread, seen->event->thread);
	thread->process = segment_describe_process(segment, defined->process);
	g_free(thread->process_name);
	g_free(thread->name);
	thread->process.name = thread->process_name = g_strdup(thread->process.name);
	thread->process.arguments = NULL;
	thread->name = g_strdup(defined->name);

	g_ptr_array_set_size(thread->events, (gint)MAX(thread->events->len, slot + 1));
	saved_event_free(thread->events->pdata[slot]);
	thread->events->pdata[slot] = saved_event_new(seen->type, seen->event, segment);
	thread->saved |= UINT64_C(1) << slot;
}

static void write_saved(struct part_intervals *intervals, struct thread *thread)
{
	const struct part_scene *scene = intervals->scene;
	if (!thread->saved)
		return;
	struct stream_thread definition = { stream_define_process(scene->stream, 0,
								  &thread->process),
					    (uint32_t)thread->key, .name = thread->name };
	uint32_t number = stream_define_thread(scene->stream, 0, &definition);
	for (unsigned slot = 0; slot < thread->events->len; slot++)
		if (thread->saved >> slot & 1)
			saved_event_write(thread->events->pdata[slot], scene->stream, number,
					  scene->start_time, scene->start_time);
	thread->written |= thread->saved;
	thread->saved = 0;
}

/* Or the copy would show it as one that never ended. */
static void write_bare_end(const struct part_scene *scene, const struct seen_event *seen,
			   uint32_t thread)
{
	struct saved_event *end = saved_event_new(seen->type, seen->event, scene->segment);
	saved_event_write(end, scene->stream, thread, scene->start_time, UINT64_MAX);
	saved_event_free(end);
}

/* Its span_begin was lost or not recorded, but its end tells when it began. */
static void make_up_span_begin(struct part_intervals *intervals, const struct stream_event *end)
{
	static const struct stream_event_type type = { "span_begin",
						       "spans",
						       2,
						       { { "name", FIELD_TYPE(STRING), "" },
							 { "depth", FIELD_TYPE(NUMBER), "" } } };
	const struct part_scene *scene = intervals->scene;
	uint64_t start = end->time - MIN(end->fields[2], end->time);
	if (MAX(start, scene->start_time) >= scene->window.end)
		return;
	struct stream_event begin = {
		.time = MAX(start, scene->start_time),
		.type = stream_intern_event_type(scene->stream, &type),
		.thread = excerpt_thread(scene->excerpt, end->thread),
		.is_earlier = true,
		.fields = { stream_intern_string(scene->stream,
						 segment_string(scene->segment, end->fields[0])),
			    end->fields[1] },
	};
	stream_add_event(scene->stream, &begin);
}

static void take_end(struct part_intervals *intervals, enum interval_role role,
		     const struct seen_event *seen, bool was_written, bool passes)
{
	const struct part_scene *scene = intervals->scene;
	const struct stream_event *event = seen->event;
	bool is_late = event->time >= scene->window.end;
	/* A wait counts whole where it began, so the copy needs its length. */
	if (was_written && role == INTERVAL_WAIT_END) {
		struct stream_event end = *event;
		end.label_set = passes ? end.label_set : 0;
		excerpt_add_event(scene->excerpt, &end);
	} else if (was_written && !is_late) {
		write_bare_end(scene, seen, excerpt_thread(scene->excerpt, event->thread));
	} else if (!was_written && role == INTERVAL_SPAN_END && is_late && passes) {
		make_up_span_begin(intervals, event);
	}
}

static void take_phase(struct part_intervals *intervals, struct thread *process,
		       const struct seen_event *seen, bool passes)
{
	const struct part_scene *scene = intervals->scene;
	const struct stream_event *event = seen->event;
	bool is_first = event->fields[0] == PROFD_GC_PRE_STOP_WORLD;
	bool is_last = event->fields[0] == PROFD_GC_POST_START_WORLD;
	GPtrArray *phases = process->events;
	if (is_first) {
		g_ptr_array_set_size(phases, 0);
		process->written = seen->is_admitted;
	}
	if (passes && event->time >= scene->window.start && phases->len) {
		/* A pause counts whole where it ended, so its start keeps its time. */
		uint32_t thread = excerpt_thread(scene->excerpt, event->thread);
		for (guint i = 0; i < phases->len; i++)
			saved_event_write(phases->pdata[i], scene->stream, thread,
					  seen->is_admitted ? 0 : scene->start_time, UINT64_MAX);
		g_ptr_array_set_size(phases, 0);
		process->written = true;
	}
	bool is_needed = !seen->is_admitted && event->time < scene->window.end;
	if (is_needed && is_last && process->written)
		write_bare_end(scene, seen,
			       excerpt_anonymous_thread(scene->excerpt, event->thread));
	if (is_needed && (is_first || phases->len) && phases->len < MOST_PHASES)
		g_ptr_array_add(phases, saved_event_new(seen->type, event, scene->segment));
	if (is_last) {
		g_ptr_array_set_size(phases, 0);
		process->written = false;
	}
}

void part_intervals_take(struct part_intervals *intervals, enum interval_role role,
			 const struct seen_event *seen, uint32_t process, bool passes)
{
	const struct part_scene *scene = intervals->scene;
	const struct stream_event *event = seen->event;
	if (role == INTERVAL_GC_PHASE) {
		take_phase(intervals, find_thread(intervals, process, 0), seen, passes);
		return;
	}
	uint32_t tid = SEGMENT_ENTRY(scene->segment, thread, event->thread)->tid;
	struct thread *thread = find_thread(intervals, process, tid ?: UINT32_MAX);
	bool is_early = event->time < scene->window.start;
	if (!is_early && scene->start_time < scene->window.end)
		write_saved(intervals, thread);

	unsigned slot = role == INTERVAL_SPAN_BEGIN || role == INTERVAL_SPAN_END
				? span_slot(event->fields[1])
				: WAIT_SLOT;
	uint64_t bit = UINT64_C(1) << slot;
	bool was_written = thread->written & bit;
	thread->saved &= ~bit;
	thread->written &= ~bit;
	if (role == INTERVAL_SPAN_END || role == INTERVAL_WAIT_END) {
		if (!seen->is_admitted)
			take_end(intervals, role, seen, was_written, passes);
	} else if (seen->is_admitted) {
		thread->written |= bit;
	} else if (is_early && passes) {
		save(scene->segment, thread, slot, seen);
	}
}

void part_intervals_finish(struct part_intervals *intervals)
{
	GHashTableIter each;
	g_hash_table_iter_init(&each, intervals->threads);
	for (void *thread; g_hash_table_iter_next(&each, &thread, NULL);)
		write_saved(intervals, thread);
}
