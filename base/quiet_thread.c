/* Starts a thread with its signals blocked from its first instruction. */
#include "base/quiet_thread.h"

#include <glib.h>
#include <signal.h>

#define STACK_SIZE (8 << 20)

pthread_t quiet_thread_start(const char *name, void *(*run)(void *data), void *data)
{
	sigset_t blocked;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);

	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_attr_setsigmask_np(&attributes, &blocked);
	pthread_t thread;
	int failure = pthread_create(&thread, &attributes, run, data);
	pthread_attr_destroy(&attributes);
	if (failure)
		g_error("cannot start a thread: %s", g_strerror(failure));
	pthread_setname_np(thread, name);
	return thread;
}
