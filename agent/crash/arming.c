/* Decides whether the process has crash handlers. */
#include <stdlib.h>
#include <string.h>

#include "agent/core/agent.h"
#include "agent/core/lookup.h"
#include "agent/core/own_sandbox.h"
#include "agent/core/seccomp.h"
#include "agent/core/thread.h"
#include "agent/crash/actions.h"
#include "agent/crash/crash.h"
#include "agent/crash/hand_over.h"
#include "agent/crash/handler.h"
#include "agent/crash/runner.h"
#include "agent/crash/spare_stack.h"

static const char *value_of(const char *variable)
{
	const char *value = secure_getenv(variable);
	return value && *value ? value : NULL;
}

bool crash_is_asked_for(void)
{
	return value_of(ABI_CRASH_DIR_VARIABLE) ||
	       strcmp(value_of(ABI_CRASH_HANDLER_VARIABLE) ?: "0", "0") != 0;
}

static bool prepare(void)
{
	static bool has_spare_stacks;
	/* It has handlers and signal stacks of its own, and its report is what the user expects. */
	if (lookup_finds_sanitizer()) {
		profd_notice(ABI_NOTICE_SANITIZER);
		return false;
	}
	/* Nothing would tell when to take the handlers away. */
	if (own_sandbox_exists()) {
		profd_notice(ABI_NOTICE_CRASHES_OFF);
		return false;
	}
	if (!has_spare_stacks && (has_spare_stacks = spare_stacks_start()))
		handler_prepare();
	return has_spare_stacks;
}

void crash_start(void)
{
	if ((!crash_is_asked_for() && !hand_over_is_wanted()) || !prepare())
		return;
	if (value_of(ABI_CRASH_DIR_VARIABLE))
		runner_prepare();
	else if (!value_of(ABI_ENVIRONMENT))
		hand_over_expect_recording();
	actions_arm(handler_on_signal, false);
	profd_crash_prepare_thread();
	crash_publish();
}

void profd_crash_arm_late(bool is_wanted)
{
	static bool is_late;
	if (is_wanted && !profd_crash_is_armed() && prepare()) {
		is_late = true;
		actions_arm(handler_on_signal, true);
		crash_publish();
	} else if (!is_wanted && is_late && actions_disarm()) {
		is_late = false;
		if (agent_ready())
			atomic_store(&agent.control->crash.is_armed, false);
	}
}

void crash_follow_fork(void)
{
	hand_over_follow_fork();
	actions_follow_fork();
}

void crash_publish(void)
{
	if (profd_crash_is_armed())
		atomic_store(&agent.control->crash.is_armed, true);
}

static bool allows(const struct sock_fprog *filter, long number, long a, long b, long c, long d)
{
	return seccomp_allows(filter->filter, filter->len, number, (const long[6]){ a, b, c, d });
}

bool crash_can_live_with(const struct sock_fprog *filter)
{
	if (!profd_crash_is_armed())
		return true;
	long pid = system_call(SYS_getpid), tid = profd_thread_id(), pointer = (long)&filter;
	return allows(filter, SYS_rt_sigaction, SIGSEGV, pointer, 0, KERNEL_SIGSET_SIZE) &&
	       allows(filter, SYS_rt_sigprocmask, SIG_BLOCK, pointer, 0, KERNEL_SIGSET_SIZE) &&
	       allows(filter, SYS_rt_sigprocmask, SIG_UNBLOCK, pointer, 0, KERNEL_SIGSET_SIZE) &&
	       allows(filter, SYS_rt_sigreturn, 0, 0, 0, 0) &&
	       allows(filter, SYS_getpid, 0, 0, 0, 0) && allows(filter, SYS_gettid, 0, 0, 0, 0) &&
	       allows(filter, SYS_tgkill, pid, tid, SIGSEGV, 0);
}

void crash_disarm(void)
{
	if (!actions_disarm())
		return;
	profd_notice(ABI_NOTICE_CRASHES_OFF);
	if (atomic_load(agent.is_own))
		atomic_store(&agent.control->crash.is_armed, false);
}
