/* The agent's life in a process: its start, its new start in each child, and what it gives up
 * when the program confines itself. */
#include "agent/setup/setup.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/core/announce.h"
#include "agent/core/chunks.h"
#include "agent/core/context.h"
#include "agent/core/descriptor.h"
#include "agent/core/footprint.h"
#include "agent/core/memory.h"
#include "agent/core/own_sandbox.h"
#include "agent/core/sandbox.h"
#include "agent/core/seccomp.h"
#include "agent/core/stack.h"
#include "agent/core/state.h"
#include "agent/core/text.h"
#include "agent/core/thread.h"
#include "agent/crash/crash.h"

#define CLOCK_SOURCE_PATH "/sys/devices/system/clocksource/clocksource0/current_clocksource"

/* What a fork wipes. */
static struct ownership {
	_Atomic bool is_own;
	_Atomic bool is_settled;
} * ownership;

/* Only the preload library defines it. */
extern const bool profd_is_preloaded __attribute__((weak, visibility("default")));

/* The kernel keeps time with the cycle counter only where it is steady and in step on all CPUs. */
static void take_clock_source(void *unused, const char *name)
{
	if (strcmp(name, ABI_CYCLES_CLOCK_SOURCE) == 0)
		agent.clock = ABI_CLOCK_CYCLES;
}

static void take_clock_offset(void *unused, const char *line)
{
	if (!(line = text_after(line, "monotonic")))
		return;
	while (*line == ' ')
		line++;
	bool is_behind = *line == '-';
	line += is_behind;
	uint64_t seconds = text_take_number(&line, 10);
	agent.clock_offset = (is_behind ? -seconds : seconds) * NANOSECONDS_PER_SECOND +
			     text_take_number(&line, 10);
}

static void learn_clock_offset(void)
{
	if (agent.clock == ABI_CLOCK_MONOTONIC)
		system_read_lines("/proc/self/timens_offsets", take_clock_offset, NULL);
}

/* A recording that was sent the memfd holds it open, so the program need not. */
static void finish_start(int fd, bool is_heard)
{
	if (!is_heard)
		descriptor_keep(fd);
	/* In this order, an attach that finds no descriptor here can use the recording's. */
	atomic_store(&agent.control->header.has_announced, true);
	system_call(SYS_close, fd);
}

/* The child keeps its parent's memory, only to count its losses there. */
static void stay_in_parents_memory(enum abi_loss cause)
{
	agent.loss_cause = cause;
	if (cause == ABI_LOSS_NO_MEMORY)
		profd_notice(ABI_NOTICE_CHILD_LIMITED);
	else if (profd_crash_is_armed())
		profd_notice(ABI_NOTICE_CRASHES_OFF);
}

static bool move_to_own_memory(void)
{
	agent.loss_cause = 0;
	system_follow_fork();
	sandbox_follow_fork();
	descriptor_drop();
	bool interrupted = thread_follow_fork();
	crash_follow_fork();
	learn_clock_offset();
	struct memory parent;
	bool is_allowed = !agent.has_no_clock && sandbox_allows_start();
	int fd = is_allowed ? memory_create(&parent) : -EPERM;
	if (fd < 0) {
		stay_in_parents_memory(fd == -EPERM ? ABI_LOSS_SANDBOX : ABI_LOSS_NO_MEMORY);
		return false;
	}
	agent.control->header.notices = parent.control->header.notices & ABI_NOTICE_SANITIZER;
	chunks_forget();
	state_inherit(&parent);
	context_inherit();
	crash_publish();
	memory_publish();
	finish_start(fd, announce_to_listeners_of(parent.control, fd));
	memory_leave_parent(&parent, interrupted);
	return true;
}

static void follow_fork(void)
{
	if (!agent.control || atomic_load(&ownership->is_settled))
		return;
	/* Even a look at procfs could be its death. */
	if (profd_sandbox_may_be_unseen()) {
		atomic_store(&ownership->is_settled, true);
		stay_in_parents_memory(ABI_LOSS_SANDBOX);
		/* Another thread may set the child up later. */
		if (sandbox_is_unwrapped())
			thread_follow_fork();
		return;
	}
	int saved_errno = errno;
	struct signal_guard guard = profd_signal_guard_enter();
	if (!atomic_exchange(&ownership->is_settled, true) && move_to_own_memory()) {
		/* Pairs with agent_ready(). */
		atomic_store_explicit(&ownership->is_own, true, memory_order_release);
		sandbox_publish();
	}
	profd_signal_guard_leave(guard);
	errno = saved_errno;
}

void profd_set_unwrapped(bool is_unwrapped)
{
	bool was_unwrapped = sandbox_is_unwrapped();
	sandbox_set_unwrapped(is_unwrapped);
	if (is_unwrapped) {
		stack_start_late();
	} else if (was_unwrapped && agent.control && !agent.has_no_clock && !ownership->is_own) {
		atomic_store(&ownership->is_settled, false);
		follow_fork();
	}
}

/* From now on the agent reads no clock, and counts each event as lost. */
void profd_sandbox_forbid_clock(void)
{
	crash_disarm();
	agent.loss_cause = ABI_LOSS_SANDBOX;
	agent.has_no_clock = true;
	if (!agent.control)
		return;
	atomic_store(&ownership->is_settled, true);
	atomic_store(&ownership->is_own, false);
}

long profd_sandbox_enter(const struct sock_fprog *filter, long number, const long arguments[6])
{
	/* The last chance for a child that was made without fork's handlers. */
	agent_ready();
	if (!filter || (agent.clock != ABI_CLOCK_CYCLES &&
			!seccomp_allows(filter->filter, filter->len, SYS_clock_gettime, NULL)))
		profd_sandbox_forbid_clock();
	else if (!crash_can_live_with(filter))
		crash_disarm();
	return sandbox_install(filter, number, arguments);
}

/* Else each child would search for itself. */
static void before_fork(void)
{
	own_sandbox_exists();
}

static void start(void)
{
	own_sandbox_start();
	profd_footprint_add_image(&own_elf_header);
	profd_footprint_read_limit();
	stack_start();
	ownership = profd_footprint_allocate(ABI_PAGE_SIZE);
	if (!ownership || system_call(SYS_madvise, ownership, ABI_PAGE_SIZE, MADV_WIPEONFORK) < 0 ||
	    !threads_start() || pthread_atfork(before_fork, NULL, follow_fork) != 0)
		return;
	*ownership = (struct ownership){ true, true };
	agent.is_own = &ownership->is_own;
	agent.follow_fork = follow_fork;
	system_read_lines(CLOCK_SOURCE_PATH, take_clock_source, NULL);
	learn_clock_offset();
	int fd = memory_create(&(struct memory){ 0 });
	if (fd < 0)
		return;
	state_start();
	sandbox_publish();
	memory_publish();
	bool is_heard = announce_to_environment(fd);
	crash_start();
	finish_start(fd, is_heard);
}

__attribute__((constructor(101))) void profd_start(void)
{
	static _Atomic bool started;
	if (atomic_exchange(&started, true))
		return;
	int saved_errno = errno;
	/* A program that links the agent, or is set up for crash reports, has asked for its calls.
	 */
	if (sandbox_start() || !&profd_is_preloaded || crash_is_asked_for()) {
		struct signal_guard guard = profd_signal_guard_enter();
		if (!agent.has_no_clock)
			start();
		profd_signal_guard_leave(guard);
	} else {
		sandbox_close();
	}
	/* The preload library has calls of its own to make first. */
	if (!&profd_is_preloaded)
		profd_own_sandbox_watch();
	errno = saved_errno;
}
