/* Makes a thread's state at its first need, and gives its chunks back when it exits. */
#include "agent/core/thread.h"

#include "agent/core/chunks.h"
#include "agent/core/context.h"
#include "agent/core/pool.h"

/* A thread's CPU clock holds its id, inverted, above three bits that give the kind of clock. */
#define CLOCK_KIND_BITS 3

DEFINE_POOL(threads, struct thread, 64);

THREAD_LOCAL struct thread *current_thread;
static THREAD_LOCAL bool has_exited;
static THREAD_LOCAL uint32_t own_id;

/* Made early, so it is among the keys for which glibc never allocates. */
static pthread_key_t exit_key;

uint32_t profd_thread_id_of(pthread_t thread)
{
	clockid_t clock;
	return pthread_getcpuclockid(thread, &clock) == 0 ? (uint32_t)~clock >> CLOCK_KIND_BITS : 0;
}

uint32_t profd_thread_id(void)
{
	return own_id ?: (own_id = profd_thread_id_of(pthread_self()));
}

static void thread_exit(void *thread)
{
	/* A child that was made without fork's handlers must not close its parent's chunks. */
	bool ready = agent_ready();
	has_exited = true;
	atomic_signal_fence(memory_order_seq_cst);
	current_thread = NULL;
	atomic_signal_fence(memory_order_seq_cst);
	if (ready)
		thread_destroy(thread);
}

bool threads_start(void)
{
	return pthread_key_create(&exit_key, thread_exit) == 0;
}

struct thread *thread_create(void)
{
	struct thread *thread = pool_take(&threads);
	if (!thread)
		return NULL;
	thread->tid = profd_thread_id();
	thread->is_transient = has_exited;
	if (has_exited)
		return thread;
	/* A signal handler may have come first. */
	struct thread *earlier = NULL;
	if (!__atomic_compare_exchange_n(&current_thread, &earlier, thread, false, __ATOMIC_SEQ_CST,
					 __ATOMIC_SEQ_CST)) {
		pool_give_back(&threads, thread);
		return earlier;
	}
	pthread_setspecific(exit_key, thread);
	return thread;
}

void thread_destroy(struct thread *thread)
{
	for (unsigned level = 0; level < NESTING_LIMIT; level++)
		for (unsigned listener = 0; listener < ABI_LISTENER_COUNT; listener++)
			lane_close(&thread->levels[level].lanes[listener]);
	context_release(thread);
	pool_give_back(&threads, thread);
}

bool thread_follow_fork(void)
{
	/* Where the child was not made by fork(), glibc still has the parent's id. */
	long tid = system_call(SYS_gettid);
	own_id = tid > 0 ? tid : 0;
	struct thread *thread = current_thread;
	if (!thread)
		return false;
	thread->tid = profd_thread_id();
	for (unsigned listener = 0; listener < ABI_LISTENER_COUNT; listener++) {
		thread->renewals[listener]++;
		for (unsigned level = 0; level < NESTING_LIMIT; level++)
			lane_disown(&thread->levels[level].lanes[listener]);
	}
	return thread->levels[0].frame || thread->changing;
}
