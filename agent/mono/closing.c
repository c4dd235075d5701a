/* The work needs a thread that Mono knows, and attaching one can hang while Mono shuts down. So the
 * module's own thread only sleeps until a recording asks, and then wakes Mono's finalizer. */
#include "agent/mono/closing.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include <mono/metadata/appdomain.h>

#include "agent/mono/coverage.h"
#include "agent/mono/method_filter.h"
#include "agent/mono/snapshot.h"

#define WAITER_STACK_SIZE (256 << 10)

/* Mono exports these, but its headers leave them out. */
void *mono_threads_enter_gc_unsafe_region(void **stack_mark);
void mono_threads_exit_gc_unsafe_region(void *cookie, void **stack_mark);

static _Atomic bool is_asked, has_finished;
/* A child of fork() has the exit handler too, but none of Mono's threads. */
static pid_t own_pid;

static void raise_sums(void)
{
	if (PROFD_ENABLED(coverage_count))
		coverage_raise(NULL);
	if (PROFD_ENABLED(heap_object))
		snapshot_take();
}

static void *wait_for_closings(void *unused)
{
	pthread_setname_np(pthread_self(), "profd closing");
	while (profd_closing_wait() && !has_finished) {
		is_asked = true;
		mono_gc_finalize_notify();
	}
	return NULL;
}

/* Mono does not shut down after an unhandled exception, or when native code calls exit(). */
static void finish_at_exit(void)
{
	if (has_finished || getpid() != own_pid || !mono_domain_get())
		return;
	void *mark[2] = { 0 };
	void *cookie = mono_threads_enter_gc_unsafe_region(mark);
	closing_finish();
	mono_threads_exit_gc_unsafe_region(cookie, mark);
}

void closing_start(void)
{
	own_pid = getpid();
	atexit(finish_at_exit);

	sigset_t all;
	sigfillset(&all);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	pthread_attr_setstacksize(&attributes, WAITER_STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_t waiter;
	pthread_create(&waiter, &attributes, wait_for_closings, NULL);
	pthread_attr_destroy(&attributes);
}

void closing_serve(void)
{
	if (has_finished || !atomic_exchange(&is_asked, false))
		return;
	raise_sums();
	profd_closing_answer();
}

void closing_finish(void)
{
	if (atomic_exchange(&has_finished, true))
		return;
	raise_sums();
	method_filter_explain_silence(&calls_filter);
	coverage_finish();
	profd_closing_answer();
}
