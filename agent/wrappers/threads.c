/* Tells the agent of each new thread's stack. */
#include "agent/wrappers/threads.h"

#include <threads.h>

#include "agent/setup/setup.h"
#include "agent/wrappers/next.h"

/* Without a size of its own, an attribute gives the default, and neither allocates. */
static size_t stack_size_of(const pthread_attr_t *attributes)
{
	pthread_attr_t plain;
	size_t size = 0;
	if (attributes || pthread_attr_init(&plain) == 0)
		pthread_attr_getstacksize(attributes ?: &plain, &size);
	return size;
}

static __attribute__((noinline)) int create_wrapped(pthread_t *thread,
						    const pthread_attr_t *attributes,
						    void *(*function)(void *), void *argument)
{
	void *start = profd_thread_prepare(function, argument, stack_size_of(attributes),
					   threads_on_start);
	int result = NEXT(pthread_create)(thread, attributes, start ? profd_thread_run : function,
					  start ?: argument);
	if (start && result != 0)
		profd_thread_abandon(start);
	return result;
}

PROFD_API int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			     void *(*function)(void *), void *argument)
{
	__typeof__(&pthread_create) next = NEXT(pthread_create);
	return (next_is_sanitized ? next : create_wrapped)(thread, attributes, function, argument);
}

/* Its function's int comes back in the register in which a pointer would. */
PROFD_API int thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
	__typeof__(&thrd_create) next = NEXT(thrd_create);
	if (next_is_sanitized)
		return next(thread, function, argument);
	void *start = profd_thread_prepare((void *)function, argument, stack_size_of(NULL),
					   threads_on_start);
	int result = next(thread, start ? (void *)profd_thread_run : (void *)function,
			  start ?: argument);
	if (start && result != thrd_success)
		profd_thread_abandon(start);
	return result;
}
