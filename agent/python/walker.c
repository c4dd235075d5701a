/* Runs the step that BPF and the host run, in memory that the threads share in turns.
 *
 * A thread's state is found in the interpreter's list, once. PyGILState_GetThisThreadState() is no
 * way to it: from 3.15 it reads a thread-local, for which the loader may allocate, and in a daemon
 * thread it gives a state that Py_Finalize() has freed. */
#include "agent/python/walker.h"

#include "agent/core/footprint.h"
#include "agent/core/thread.h"
#include "agent/python/interpreter.h"

static bool managed_is_own_thread(struct managed_source *source, const struct managed_walk *walk,
				  uint64_t state, uint64_t thread_pointer)
{
	return thread_pointer == walk->thread_pointer;
}

#include "stacks/runtimes/python/walk.h"

/* One that is taken at a fork, or by a thread that siglongjmp() takes away, stays taken. */
#define WALKER_LIMIT 256

/* Each is mapped when all before it are taken. */
static struct walker *_Atomic walkers[WALKER_LIMIT];
static THREAD_LOCAL uint64_t own_state;

static struct walker *find_free(void)
{
	for (size_t i = 0; i < WALKER_LIMIT; i++) {
		struct walker *fresh = walkers[i] ? NULL : profd_footprint_allocate(sizeof(*fresh));
		if (fresh &&
		    !atomic_compare_exchange_strong(&walkers[i], &(struct walker *){ NULL }, fresh))
			profd_footprint_unmap(fresh, sizeof(*fresh));
		struct walker *walker = walkers[i];
		if (!walker || !atomic_exchange(&walker->is_taken, true))
			return walker;
	}
	return NULL;
}

static void start(struct walker *walker)
{
	walker->steps_left = MOST_MANAGED_THREADS + 2 * walker->depth;
	own_memory_forget(&walker->source);
	managed_walk_start(&walker->walk);
	python_begin(&walker->walk, &walker->source);
}

struct walker *walker_take(uint64_t sp, uint32_t depth)
{
	struct walker *walker = interpreter.instance.kind ? find_free() : NULL;
	if (!walker)
		return NULL;
	struct managed_walk *walk = &walker->walk;
	walk->instance = interpreter.instance;
	walk->thread_pointer = (uintptr_t)pthread_self();
	walk->sp = sp;
	/* The first thread's stack lies above all others, and theirs each below its thread pointer.
	 */
	walk->stack_size = (walk->thread_pointer - sp) & INT64_MAX;
	walk->process_salt = walk->instance.anchor;
	walk->state = own_state;
	walker->depth = depth;
	walker->has_started_again = false;
	start(walker);
	return walker;
}

void walker_give_back(struct walker *walker)
{
	own_state = walker->walk.state;
	atomic_store_explicit(&walker->is_taken, false, memory_order_release);
}

/* Other threads free their states at any time, and Py_Finalize() frees this thread's frames unless
 * it holds the GIL. Valgrind would take a read past a short name's end for the program's fault. */
static bool may_read_in_place(struct managed_walk *walk)
{
	const struct python_cursor *cursor = python_cursor(walk);
	return cursor->frame && walk->thread.holds_lock && !cursor->has_subinterpreters &&
	       !interpreter.is_under_valgrind;
}

static bool find_frame(struct walker *walker)
{
	struct managed_walk *walk = &walker->walk;
	while (walker->steps_left) {
		walker->steps_left--;
		walker->source.is_stable = may_read_in_place(walk);
		enum managed_step step = python_step(walk, &walker->source);
		if (step != MANAGED_GOES_ON)
			return step == MANAGED_HAS_FRAME;
	}
	walk->thread.end = MANAGED_BROKEN;
	return false;
}

bool walker_next(struct walker *walker)
{
	if (find_frame(walker))
		return true;
	const struct managed_thread *thread = &walker->walk.thread;
	if (thread->count || thread->end == MANAGED_WHOLE || walker->has_started_again)
		return false;
	/* The search may have been led astray by a state that was freed meanwhile. */
	walker->has_started_again = true;
	start(walker);
	return find_frame(walker);
}

bool walker_knows_thread(void)
{
	return own_state != 0;
}
