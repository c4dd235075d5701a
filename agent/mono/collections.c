/* Follows each collection's phases. While the world is stopped nothing here may allocate or take a
 * lock, so whatever needs a name waits until it runs again. */
#include "agent/mono/allocations.h"
#include "agent/mono/closing.h"
#include "agent/mono/module.h"
#include "agent/mono/roots.h"
#include "agent/mono/snapshot.h"

#define MOVES_IN_AN_EVENT 64

/* In the present pause. Mono's GC lock guards them. */
static bool has_collected, has_collected_major;

static void on_moves(MonoProfiler *profiler, MonoObject *const *pairs, uint64_t word_count)
{
	uint64_t from[MOVES_IN_AN_EVENT], to[MOVES_IN_AN_EVENT];
	size_t count = 0;
	for (uint64_t i = 0; i + 1 < word_count; i += 2) {
		from[count] = HANDLE(pairs[i]);
		to[count++] = HANDLE(pairs[i + 1]);
		if (count == MOVES_IN_AN_EVENT || i + 3 >= word_count) {
			PROFD_RAISE(gc_moves, count, from, to);
			count = 0;
		}
	}
}

/* Mono spends time on moves and roots whenever they have a callback. */
static void begin_pause(void)
{
	has_collected = has_collected_major = false;
	LISTEN(gc_moves, PROFD_ENABLED(gc_moves) ? on_moves : NULL);
	roots_gather(PROFD_ENABLED(gc_roots) || snapshot_is_due());
}

static void end_pause(void)
{
	if (PROFD_ENABLED(gc_roots))
		roots_raise();
	snapshot_finish();
	roots_drop();
	if (has_collected)
		allocations_sweep(has_collected_major);
}

static void on_phase(MonoProfiler *profiler, MonoProfilerGCEvent phase, uint32_t generation,
		     mono_bool is_serial)
{
	/* Mono's two further phases only tell when it holds the lock for suspending threads. */
	if (phase <= MONO_GC_EVENT_POST_START_WORLD)
		PROFD_RAISE(gc_event, phase, generation);
	switch (phase) {
	case MONO_GC_EVENT_PRE_STOP_WORLD_LOCKED:
		begin_pause();
		break;
	case MONO_GC_EVENT_START:
		/* One pause may hold two collections, and the second moves the first one's roots.
		 */
		roots_drop();
		break;
	case MONO_GC_EVENT_END:
		has_collected = true;
		has_collected_major |= generation > 0;
		break;
	case MONO_GC_EVENT_PRE_START_WORLD:
		if (has_collected_major && is_serial && snapshot_is_due())
			snapshot_walk();
		break;
	case MONO_GC_EVENT_POST_START_WORLD_UNLOCKED:
		end_pause();
		break;
	default:
		break;
	}
}

static void on_handle_created(MonoProfiler *profiler, uint32_t handle, MonoGCHandleType kind,
			      MonoObject *object)
{
	if (!allocations_is_using_handle())
		PROFD_RAISE(gc_handle_created, handle, kind, HANDLE(object));
}

static void on_handle_deleted(MonoProfiler *profiler, uint32_t handle, MonoGCHandleType kind)
{
	if (!allocations_is_using_handle())
		PROFD_RAISE(gc_handle_deleted, handle, kind);
}

static void on_finalizing(MonoProfiler *profiler)
{
	PROFD_RAISE(gc_finalizing);
}

static void on_finalized(MonoProfiler *profiler)
{
	PROFD_RAISE(gc_finalized);
	closing_serve();
}

void collections_start(void)
{
	LISTEN(gc_event, on_phase);
	LISTEN(gc_handle_created, on_handle_created);
	LISTEN(gc_handle_deleted, on_handle_deleted);
	LISTEN(gc_finalizing, on_finalizing);
	LISTEN(gc_finalized, on_finalized);
	roots_start();
}
