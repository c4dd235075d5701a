/* Runs before each new thread's own function. */
#include "agent/core/pool.h"
#include "agent/core/stack.h"
#include "agent/crash/crash.h"
#include "agent/setup/setup.h"

struct start {
	void *(*function)(void *);
	void *argument;
	size_t stack_size;
	void (*on_start)(void);
};

/* malloc() is not used: a free() would give each new thread an arena of its own. */
DEFINE_POOL(starts, struct start, 256);

void *profd_thread_prepare(void *(*function)(void *), void *argument, size_t stack_size,
			   void (*on_start)(void))
{
	/* A child that was made without fork's handlers sets itself up while it has one thread. */
	agent_ready();
	struct start *start = pool_take(&starts);
	if (start)
		*start = (struct start){ function, argument, stack_size, on_start };
	return start;
}

void profd_thread_abandon(void *start)
{
	pool_give_back(&starts, start);
}

/* Ends in a tail call, so it leaves no frame under the thread's own. */
void *profd_thread_run(void *data)
{
	struct start start = *(struct start *)data;
	pool_give_back(&starts, data);
	stack_start_thread(start.stack_size);
	profd_crash_prepare_thread();
	if (start.on_start)
		start.on_start();
	return start.function(start.argument);
}
