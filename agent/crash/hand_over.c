/* Fills struct abi_crash, and offers it to a recording, or else runs profd. */
#include "agent/crash/hand_over.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/core/announce.h"
#include "agent/core/thread.h"
#include "agent/crash/crash.h"
#include "agent/crash/runner.h"

/* A recording looks every few milliseconds, unless it is stopped or has many crashes to see to. */
#define LONGEST_OFFER (10 * NANOSECONDS_PER_SECOND)
#define LONGEST_WAIT (ABI_CRASH_WAIT_SECONDS * NANOSECONDS_PER_SECOND)
#define LONGEST_DISCOVERY (2 * NANOSECONDS_PER_SECOND)
#define NAP_LENGTH 5

/* The thread that is reported, and whether the process has outlived that. */
static _Atomic pid_t first_thread;
static _Atomic bool is_over;
static _Atomic uint32_t fault_count;
/* When a recording that attaches has had time to find the process; or 0. */
static uint64_t discovery_deadline;

static bool nap_before(uint64_t deadline)
{
	system_nap(NAP_LENGTH);
	return clock_nanoseconds(CLOCK_MONOTONIC) < deadline;
}

static bool has_died(const _Atomic uint32_t *life)
{
	return atomic_load(life) & FUTEX_OWNER_DIED;
}

static bool wants_crashes(unsigned slot)
{
	const struct abi_listener *listener = &agent.control->listeners[slot];
	return atomic_load(&listener->phase) != ABI_PHASE_NONE &&
	       listener->settings.flags & ABI_CRASH_REPORTS && !has_died(&listener->life);
}

/* ABI_LISTENER_COUNT for none. Reading a hole would fill it, and slots fill from the first on. */
static unsigned find_recording(unsigned from)
{
	for (; from < ABI_LISTENER_COUNT && agent.control->listeners[from].session; from++)
		if (wants_crashes(from))
			return from;
	return ABI_LISTENER_COUNT;
}

bool hand_over_is_wanted(void)
{
	return find_recording(0) < ABI_LISTENER_COUNT;
}

void hand_over_expect_recording(void)
{
	discovery_deadline = clock_nanoseconds(CLOCK_MONOTONIC) + LONGEST_DISCOVERY;
}

/* Yama lets only ancestors trace a process, unless it names another, whose children count too. */
static void admit_tracer(const struct abi_settings *settings)
{
	struct stat own = { 0 };
	if (system_call(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &own) == 0 &&
	    own.st_ino == settings->pid_namespace)
		system_call(SYS_prctl, PR_SET_PTRACER, settings->pid, 0, 0, 0);
}

/* False where the recording did not take it. */
static bool offer(unsigned slot, uint64_t start)
{
	struct abi_crash *crash = &agent.control->crash;
	const struct abi_listener *listener = &agent.control->listeners[slot];
	struct abi_settings settings;
	abi_copy_racing(&settings, &listener->settings, sizeof(settings));
	admit_tracer(&settings);
	crash->listener = slot;
	/* Pairs with crash_offer_take(): who sees this sees the fault. */
	atomic_store(&crash->phase, ABI_CRASH_PENDING);
	/* One that ended before it had heard the announcement has never held its robust futex. */
	bool is_gone =
		!announce_wake(&settings) && atomic_load(&listener->phase) == ABI_PHASE_STARTING;
	while (!is_gone && atomic_load(&crash->phase) == ABI_CRASH_PENDING && wants_crashes(slot) &&
	       nap_before(start + LONGEST_OFFER))
		continue;
	if (atomic_compare_exchange_strong(&crash->phase, &(uint32_t){ ABI_CRASH_PENDING },
					   ABI_CRASH_NONE))
		return false;
	while (atomic_load(&crash->phase) == ABI_CRASH_TAKEN &&
	       (!has_died(&listener->life) ||
		atomic_load(&crash->reporter_life) & FUTEX_TID_MASK) &&
	       nap_before(start + LONGEST_WAIT))
		continue;
	return true;
}

static void have_reported(void)
{
	while (discovery_deadline && !hand_over_is_wanted() && nap_before(discovery_deadline))
		continue;
	uint64_t start = clock_nanoseconds(CLOCK_MONOTONIC);
	for (unsigned slot = 0; (slot = find_recording(slot)) < ABI_LISTENER_COUNT; slot++)
		if (offer(slot, start))
			return;
	struct abi_crash *crash = &agent.control->crash;
	atomic_store(&crash->phase, ABI_CRASH_TAKEN);
	pid_t reporter = runner_start();
	while (reporter > 0 && atomic_load(&crash->phase) == ABI_CRASH_TAKEN &&
	       runner_is_alive(reporter) && nap_before(start + LONGEST_WAIT))
		continue;
}

static void copy_text(char *to, size_t room, const char *text)
{
	size_t length = text ? strnlen(text, room - 1) : 0;
	memcpy(to, text ?: "", length);
	to[length] = '\0';
}

static void note_fault(uint32_t index, const struct abi_fault *fault)
{
	struct abi_crash *crash = &agent.control->crash;
	atomic_fetch_add(&crash->fault_count, 1);
	if (index >= ABI_FAULT_LIMIT)
		return;
	memcpy(&crash->faults[index], fault, sizeof(*fault));
	atomic_store(&crash->faults[index].tid, profd_thread_id());
}

/* A child of vfork() shares its parent's agent, and must leave no trace in it. */
static bool is_own_process(void)
{
	return agent_ready() && agent.control->header.pid == (uint32_t)getpid();
}

static void wait_for_first_thread(void)
{
	uint64_t deadline =
		clock_nanoseconds(CLOCK_MONOTONIC) + LONGEST_WAIT + NANOSECONDS_PER_SECOND;
	while (!is_over && nap_before(deadline))
		continue;
}

void hand_over(const struct abi_fault *fault, const char *message)
{
	struct signal_guard guard = profd_signal_guard_enter();
	pid_t first = 0;
	if (!is_own_process() || is_over) {
		/* Nothing is to be reported. */
	} else if (atomic_compare_exchange_strong(&first_thread, &first,
						  (pid_t)profd_thread_id())) {
		struct abi_crash *crash = &agent.control->crash;
		copy_text(crash->failfast_message, sizeof(crash->failfast_message), message);
		note_fault(0, fault);
		have_reported();
		/* Else the others wait on, so that the process dies of this thread's signal. */
		is_over = fault->flags & ABI_FAULT_GOES_ON;
	} else if (first != (pid_t)profd_thread_id()) {
		note_fault(++fault_count, fault);
		wait_for_first_thread();
	}
	profd_signal_guard_leave(guard);
}

void hand_over_stand_back(void)
{
	if (first_thread && is_own_process() && first_thread != (pid_t)profd_thread_id())
		wait_for_first_thread();
}

void hand_over_follow_fork(void)
{
	first_thread = 0;
	is_over = false;
	fault_count = 0;
	if (discovery_deadline && !agent.has_no_clock)
		hand_over_expect_recording();
}

/* A thread that exits inside a catch leaves its entry taken, so a full table is written over. */
static unsigned take_exception_entry(_Atomic uint32_t *tids, uint32_t tid)
{
	for (unsigned index = 0; index < ABI_EXCEPTION_LIMIT; index++)
		if (!atomic_load(&tids[index]) &&
		    atomic_compare_exchange_strong(&tids[index], &(uint32_t){ 0 }, tid))
			return index;
	atomic_store(&tids[tid % ABI_EXCEPTION_LIMIT], tid);
	return tid % ABI_EXCEPTION_LIMIT;
}

void profd_crash_set_exception(const char *type, const char *message)
{
	if (!profd_crash_is_armed() || !agent_ready())
		return;
	struct abi_crash *crash = &agent.control->crash;
	uint32_t tid = profd_thread_id();
	for (unsigned index = 0; index < ABI_EXCEPTION_LIMIT; index++)
		if (atomic_load(&crash->exception_tids[index]) == tid)
			atomic_store(&crash->exception_tids[index], 0);
	if (!type)
		return;
	struct abi_exception *exception =
		&crash->exceptions[take_exception_entry(crash->exception_tids, tid)];
	copy_text(exception->type, sizeof(exception->type), type);
	copy_text(exception->message, sizeof(exception->message), message);
}
