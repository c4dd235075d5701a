/* The start, name and exit of threads. A thread's handle is its kernel id. */
#include "agent/wrappers/threads.h"

#include <string.h>

#include "agent/preload/start.h"
#include "agent/wrappers/next.h"

#define NAME_ROOM 16

static pthread_key_t exit_key;
static bool has_exit_key;

static void raise_exit(void *unused)
{
	PROFD_RAISE(thread_exited, profd_thread_id());
}

void threads_on_start(void)
{
	if (has_exit_key)
		pthread_setspecific(exit_key, &exit_key);
	PROFD_RAISE(thread_started, profd_thread_id());
}

void threads_on_rename(const char *name)
{
	char kept[NAME_ROOM] = "";
	memcpy(kept, name, strnlen(name, sizeof(kept) - 1));
	PROFD_RAISE(thread_name, profd_thread_id(), kept);
}

PROFD_API int pthread_setname_np(pthread_t thread, const char *name)
{
	__typeof__(&pthread_setname_np) next = NEXT(pthread_setname_np);
	if (next_is_sanitized)
		return next(thread, name);
	uint32_t id = profd_thread_id_of(thread);
	int result = next(thread, name);
	if (result == 0 && id)
		PROFD_RAISE(thread_name, id, name);
	return result;
}

void threads_start_main(void)
{
	has_exit_key = pthread_key_create(&exit_key, raise_exit) == 0;
	threads_on_start();
	pthread_atfork(NULL, NULL, threads_on_start);
}
