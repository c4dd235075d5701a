/* What the rest of the agent calls of its crash handling. */
#pragma once

#include <linux/filter.h>
#include <signal.h>
#include <stdbool.h>

#include <profd/crash.h>

#include "agent/arch/abi.h"

/* Installs the handlers if the environment or a recording asks for that. */
void crash_start(void);

/* Whether the environment does. */
bool crash_is_asked_for(void);

void crash_follow_fork(void);

/* In a child that has new shared memory. */
void crash_publish(void);

/* Whether the handlers can still do their work, and end the process, under a seccomp filter. */
bool crash_can_live_with(const struct sock_fprog *filter);

/* Gives the program its own actions back, for good. */
void crash_disarm(void);

/* For an injected agent, while the program's calls are routed: installs the handlers, or takes away
 * those that it has installed. Hold the loader's locks. */
PROFD_API void profd_crash_arm_late(bool is_wanted);

/* These serve the wrappers, which the preload library has as well. */

/* What the kernel keeps of a struct sigaction, as its system call lays it out. */
struct kernel_action {
	sighandler_t handler;
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

static inline struct kernel_action kernel_action_of(const struct sigaction *action)
{
	return (struct kernel_action){ action->sa_handler, (unsigned)action->sa_flags,
				       action->sa_restorer, action->sa_mask.__val[0] };
}

/* Acts as sigaction() would, for a signal that the agent handles. False for any other. */
PROFD_API bool profd_crash_swap_action(int number, const struct sigaction *action,
				       struct sigaction *earlier);

/* These call libc's function @next, and show the mask or stack that the program would have alone.
 */
typedef int mask_changer(int how, const sigset_t *signals, sigset_t *earlier);
PROFD_API int profd_crash_change_mask(mask_changer *next, int how, const sigset_t *signals,
				      sigset_t *earlier);
PROFD_API int profd_crash_change_stack(__typeof__(&sigaltstack) next, const stack_t *stack,
				       stack_t *earlier);

/* Keeps an exit from hiding a crash. */
PROFD_API void profd_crash_before_exit(void);
