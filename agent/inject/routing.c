/* The agent has no thread, so the routed calls themselves do the work. Each passes the gate, which
 * watches a word of one listener's. When that changes, the call reviews who listens. */
#include "agent/inject/routing.h"

#include <errno.h>
#include <unistd.h>

#include "agent/core/lookup.h"
#include "agent/core/sandbox.h"
#include "agent/crash/crash.h"
#include "agent/inject/loader.h"
#include "agent/inject/slots.h"
#include "agent/preload/loader_list.h"
#include "agent/preload/sampler.h"
#include "agent/preload/start.h"
#include "agent/setup/setup.h"
#include "agent/wrappers/limits.h"

/* How long a child stays routed for a recording that has yet to take its slot, and may be dead. */
#define LONGEST_ANNOUNCEMENT (10 * NANOSECONDS_PER_SECOND)
/* About a second, for another thread's dlopen() to end before the program confines itself. */
#define MOST_NAPS 8000

static const _Atomic uint64_t zero, one = 1;
struct gate gate = { &zero, 0 };

/* These change only under the loader's locks. */
static _Atomic enum abi_routing state = ABI_ROUTING_ABSENT;
static bool brought_agent;
/* While a child waits for its recording: the slot, and when the wait ends. */
static const struct abi_listener *_Atomic awaited;
static _Atomic uint64_t deadline;

static void gate_watch(const _Atomic uint64_t *word, uint64_t value)
{
	gate.word = word;
	gate.value = value;
}

/* Whether each routed call is to make a review. */
static void gate_set(bool is_due)
{
	gate_watch(is_due ? &one : &zero, 0);
}

static void publish(enum abi_routing now)
{
	state = now;
	struct abi_control *control = profd_control();
	if (control)
		atomic_store(&control->header.routing, now);
}

/* An agent that came with this library then sees no seccomp filter, so it makes no more calls. */
static void go_dormant(enum abi_routing reason)
{
	if (state == ABI_ROUTING_ON) {
		profd_crash_arm_late(false);
		slots_restore();
	}
	awaited = NULL;
	gate_set(false);
	publish(reason);
	if (brought_agent)
		profd_set_unwrapped(true);
}

static bool has_time_left(void)
{
	return clock_nanoseconds(CLOCK_MONOTONIC_COARSE) < deadline;
}

/* Returns the flags of all listeners that want the routing, and has the gate watch one of them. */
static uint32_t watch_listeners(const struct abi_control *control)
{
	uint32_t flags = 0;
	bool is_watching = false;
	awaited = NULL;
	/* Reading a hole would fill it, and slots are taken from the first on. */
	for (const struct abi_listener *each = control->listeners;
	     each < control->listeners + ABI_LISTENER_COUNT && each->session; each++) {
		/* Read first, so that the gate sees any change from here on. */
		uint64_t value = atomic_load(&each->gate_word);
		bool is_held = value & FUTEX_TID_MASK;
		if (!abi_wants_routing(each) || !(is_held || has_time_left()))
			continue;
		flags |= each->settings.flags;
		if (is_watching)
			continue;
		is_watching = is_held;
		awaited = is_held ? NULL : each;
		gate_watch(&each->gate_word, is_held ? value : ~value);
	}
	return flags;
}

/* Hold the loader's locks. The handlers come last and go first, so that the program's own calls of
 * sigaction() never show them. */
static void review(void)
{
	const struct abi_control *control = profd_control();
	uint32_t flags = control ? watch_listeners(control) : 0;
	if (!flags) {
		go_dormant(ABI_ROUTING_DORMANT);
		return;
	}
	if (state != ABI_ROUTING_ON)
		sampler_forget_blocks();
	state = ABI_ROUTING_ON;
	images_update();
	slots_route();
	profd_crash_arm_late(flags & ABI_CRASH_REPORTS);
	publish(ABI_ROUTING_ON);
}

/* A child of vfork() has its parent's memory, but signal handlers of its own. */
static bool is_in_parents_memory(void)
{
	const struct abi_control *control = profd_control();
	return control && control->header.pid != system_call(SYS_getpid);
}

/* No handler may leave by siglongjmp() with the loader's locks. The guard is off where the agent
 * may make no system call. */
static struct signal_guard enter_guard(void)
{
	return profd_sandbox_may_be_unseen() ? (struct signal_guard){ 0 }
					     : profd_signal_guard_enter();
}

/* Takes the loader's locks if that needs no wait, and keeps forks off meanwhile. */
static bool try_enter(void)
{
	if (!loader_list_try_enter())
		return false;
	if (loader_try_lock())
		return true;
	loader_list_leave();
	return false;
}

static void leave(void)
{
	loader_unlock();
	loader_list_leave();
}

void gate_review(void)
{
	const struct abi_listener *listener = awaited;
	if (!loader_is_idle() || (listener && !listener->life && has_time_left()))
		return;
	bool was_unseen = profd_sandbox_may_be_unseen();
	struct signal_guard guard =
		was_unseen ? (struct signal_guard){ 0 } : profd_signal_guard_enter();
	if (!guard.is_on) {
		/* Nothing can be changed without system calls, and the wrappers do no harm. */
		gate_set(false);
		/* A new recording may have woken the agent, and set the gate, meanwhile. */
		if (was_unseen && !profd_sandbox_may_be_unseen())
			gate_set(true);
	} else if (!is_in_parents_memory() && try_enter()) {
		int saved_errno = errno;
		if (state == ABI_ROUTING_ON)
			review();
		else
			gate_set(false);
		errno = saved_errno;
		leave();
	}
	profd_signal_guard_leave(guard);
}

/* Under a filter, the undoing might no longer be allowed. */
void limits_before_confinement(void)
{
	if (state != ABI_ROUTING_ON)
		return;
	struct signal_guard guard = enter_guard();
	bool may_try = guard.is_on && !is_in_parents_memory(), has_entered = false;
	for (unsigned naps = 0; may_try && naps < MOST_NAPS && !(has_entered = try_enter());
	     naps++) {
		may_try = !loader_is_held_by_caller();
		system_nap(1);
	}
	if (has_entered) {
		go_dormant(ABI_ROUTING_CONFINED);
		leave();
	}
	profd_signal_guard_leave(guard);
}

/* For a thread that may wait for the loader. It does not wait for a fork that is under way, whose
 * handlers may need a lock of this thread's. */
static void enter(void)
{
	loader_list_force_enter();
	loader_lock();
}

static bool is_refused(void)
{
	return state == ABI_ROUTING_ABSENT || state == ABI_ROUTING_UNKNOWN_LOADER ||
	       state == ABI_ROUTING_SANITIZER;
}

void profd_route(void)
{
	if (is_refused())
		return;
	int saved_errno = errno;
	enter();
	if (brought_agent)
		profd_set_unwrapped(false);
	/* Where no later review could be made, the routing would never end. */
	struct signal_guard guard = enter_guard();
	if (guard.is_on)
		review();
	else if (state != ABI_ROUTING_ON)
		go_dormant(state == ABI_ROUTING_CONFINED ? state : ABI_ROUTING_UNSEEN_FILTER);
	leave();
	profd_signal_guard_leave(guard);
	errno = saved_errno;
}

/* The start-up code of every shared object calls this, after its relocation and before its
 * constructors. So dlopen() needs no wrapper, which would change whose folders it searches. */
PROFD_API void on_new_object(void) __asm__("__gmon_start__");
void on_new_object(void)
{
	if (state != ABI_ROUTING_ON)
		return;
	int saved_errno = errno;
	struct signal_guard guard = enter_guard();
	if (guard.is_on) {
		enter();
		if (state == ABI_ROUTING_ON)
			review();
		leave();
	}
	profd_signal_guard_leave(guard);
	errno = saved_errno;
}

/* The agent's own handler has run, and has announced the child to the parent's recordings. */
static void follow_fork(void)
{
	if (loader_follow_fork())
		slots_forget();
	awaited = NULL;
	gate_set(state == ABI_ROUTING_ON);
	if (state == ABI_ROUTING_ON && !profd_sandbox_may_be_unseen())
		deadline = clock_nanoseconds(CLOCK_MONOTONIC_COARSE) + LONGEST_ANNOUNCEMENT;
	publish(state);
}

void routing_start(enum abi_routing refusal)
{
	for (const struct link_map *object = lookup_own_object(); object; object = object->l_next)
		brought_agent |= lookup_in(object, "profd_start") != NULL;
	pthread_atfork(NULL, NULL, follow_fork);
	go_dormant(refusal ?: ABI_ROUTING_DORMANT);
}
