/* Collections, their pauses, and allocations. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "agent/coreclr/handles.h"
#include "agent/sampling/byte_line.h"

/* The heaps of large and of pinned objects follow it in the runtime's lists. */
#define OLDEST_GENERATION 2
#define UNKNOWN_GENERATION 255

/*
 * The runtime announces that it has resumed only after it has let the next suspension in, so that
 * one can overtake the announcement. Whichever of the two comes first ends the pause.
 */
static enum { NO_PAUSE, PAUSED, RESUMING } pause_state;
static pthread_mutex_t pause_lock = PTHREAD_MUTEX_INITIALIZER;

/* The generations of the collections under way. Young ones run inside a background one. */
static _Atomic int32_t running[2];
static _Atomic unsigned running_count;
/* Until then, an end without a start is of a collection that began before the attach. */
static _Atomic bool has_ended_oldest;

static void end_pause(void)
{
	if (pause_state != NO_PAUSE)
		PROFD_RAISE(gc_event, PROFD_GC_POST_START_WORLD, 0);
	pause_state = NO_PAUSE;
}

static hresult on_suspend_started(struct com *self, int32_t reason)
{
	pthread_mutex_lock(&pause_lock);
	end_pause();
	if (reason == SUSPEND_FOR_GC || reason == SUSPEND_FOR_BACKGROUND_GC) {
		pause_state = PAUSED;
		PROFD_RAISE(gc_event, PROFD_GC_PRE_STOP_WORLD, 0);
	}
	pthread_mutex_unlock(&pause_lock);
	return RESULT_OK;
}

static hresult on_suspend_finished(struct com *self)
{
	pthread_mutex_lock(&pause_lock);
	if (pause_state == PAUSED)
		PROFD_RAISE(gc_event, PROFD_GC_POST_STOP_WORLD, 0);
	pthread_mutex_unlock(&pause_lock);
	return RESULT_OK;
}

static hresult on_suspend_aborted(struct com *self)
{
	pthread_mutex_lock(&pause_lock);
	end_pause();
	pthread_mutex_unlock(&pause_lock);
	return RESULT_OK;
}

static hresult on_resume_started(struct com *self)
{
	pthread_mutex_lock(&pause_lock);
	if (pause_state == PAUSED) {
		pause_state = RESUMING;
		PROFD_RAISE(gc_event, PROFD_GC_PRE_START_WORLD, 0);
	}
	pthread_mutex_unlock(&pause_lock);
	return RESULT_OK;
}

static hresult on_resume_finished(struct com *self)
{
	pthread_mutex_lock(&pause_lock);
	if (pause_state == RESUMING)
		end_pause();
	pthread_mutex_unlock(&pause_lock);
	return RESULT_OK;
}

static hresult on_gc_started(struct com *self, int32_t count, const int32_t *is_collected,
			     int32_t reason)
{
	int32_t generation = 0;
	for (int32_t i = 0; i < count && i <= OLDEST_GENERATION; i++)
		generation = is_collected[i] ? i : generation;
	if (running_count < 2)
		running[running_count++] = generation;
	PROFD_RAISE(gc_event, PROFD_GC_START, generation);
	return RESULT_OK;
}

static void raise_heap_size(void)
{
	uint32_t room = 0, count = 0;
	if (!COM_TRY(clr, get_generations, 0, &room, NULL))
		return;
	struct generation_range *ranges = calloc(room, sizeof(*ranges));
	if (ranges && COM_TRY(clr, get_generations, room, &count, ranges)) {
		uint64_t size = 0;
		for (uint32_t i = 0; i < count && i < room; i++)
			size += ranges[i].used;
		PROFD_RAISE(gc_resize, size);
	}
	free(ranges);
}

static hresult on_gc_finished(struct com *self)
{
	if (running_count) {
		int32_t generation = running[--running_count];
		has_ended_oldest |= generation == OLDEST_GENERATION;
		PROFD_RAISE(gc_event, PROFD_GC_END, generation);
	} else if (has_ended_oldest) {
		/* A background collection has opened with a young one, which was not announced and
		 * has taken its end. Nothing tells which generation that had. */
		PROFD_RAISE(gc_event, PROFD_GC_START, UNKNOWN_GENERATION);
		PROFD_RAISE(gc_event, PROFD_GC_END, UNKNOWN_GENERATION);
	}
	if (PROFD_ENABLED(gc_resize))
		raise_heap_size();
	return RESULT_OK;
}

static hresult on_object_allocated(struct com *self, clr_id object, clr_id class)
{
	uint64_t size;
	if (!(PROFD_ENABLED(gc_allocation) || PROFD_ENABLED(gc_allocation_sample)) ||
	    !COM_TRY(clr, get_object_size, object, &size))
		return RESULT_OK;
	handle_name(HANDLE_CLASS, class);
	PROFD_RAISE(gc_allocation, object, class, size);

	static __thread struct byte_line line;
	uint64_t weight = byte_line_pass(&line, size)
				  ? 0
				  : byte_line_weigh(&line, size, PROFD_ID_gc_allocation_sample);
	if (weight)
		PROFD_RAISE(gc_allocation_sample, object, class, size, weight, 0);
	return RESULT_OK;
}

void gc_events_install(any_method **table)
{
	pause_state = NO_PAUSE;
	running_count = 0;
	has_ended_oldest = false;
	COM_IMPLEMENT(table, suspend_started);
	COM_IMPLEMENT(table, suspend_finished);
	COM_IMPLEMENT(table, suspend_aborted);
	COM_IMPLEMENT(table, resume_started);
	COM_IMPLEMENT(table, resume_finished);
	COM_IMPLEMENT(table, gc_started);
	COM_IMPLEMENT(table, gc_finished);
	COM_IMPLEMENT(table, object_allocated);
}
