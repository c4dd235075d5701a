/* Stands in front of the calls by which a program could hide its crash, or see the agent's handling
 * of it: those that set handlers, masks and signal stacks, and _exit(). While crash reports are
 * off, each only passes its call on. */
#include "agent/wrappers/signals.h"

#include <stdlib.h>
#include <unistd.h>

#include "agent/core/go_stack.h"
#include "agent/wrappers/next.h"

PROFD_API int sigaction(int number, const struct sigaction *action, struct sigaction *earlier)
{
	if (number == SIGURG && action)
		profd_go_stack_learn(action);
	return profd_crash_swap_action(number, action, earlier)
		       ? 0
		       : NEXT(sigaction)(number, action, earlier);
}

/* The call is made as it came, so that the kernel checks its arguments. A handler that is set in
 * this way may depend on its own restorer, so the agent's takes the place of the default alone. */
long signals_swap_kernel_action(int number, const struct kernel_action *action,
				struct kernel_action *earlier, size_t mask_size)
{
	struct sigaction programs, present;
	bool is_watched = profd_crash_swap_action(number, NULL, &programs);
	long result = ((long (*)(long, ...))NEXT_NAMED("syscall"))(SYS_rt_sigaction, (long)number,
								   action, earlier, mask_size);
	if (!is_watched || result != 0)
		return result;
	if (earlier)
		*earlier = kernel_action_of(&programs);
	if (action && profd_crash_swap_action(number, NULL, &present) &&
	    present.sa_handler == SIG_DFL)
		profd_crash_swap_action(number, &present, NULL);
	return 0;
}

/* Each of libc's ways to set a handler has flags of its own, so the action is taken afterwards. */
static __attribute__((noinline)) sighandler_t swap_handler(int number, sighandler_t handler,
							   __typeof__(&signal) next)
{
	struct sigaction earlier, action;
	bool is_watched = profd_crash_swap_action(number, NULL, &earlier);
	sighandler_t result = next(number, handler);
	if (!is_watched || result == SIG_ERR)
		return result;
	if (profd_crash_swap_action(number, NULL, &action))
		profd_crash_swap_action(number, &action, NULL);
	return result == SIG_HOLD ? result : earlier.sa_handler;
}

#define WRAP_HANDLER_SETTER(name)                                                                  \
	PROFD_API sighandler_t wrapper_of_##name(int number, sighandler_t handler) __asm__(#name); \
	sighandler_t wrapper_of_##name(int number, sighandler_t handler)                           \
	{                                                                                          \
		__typeof__(&signal) next = NEXT_NAMED(#name);                                      \
		return profd_crash_is_armed() ? swap_handler(number, handler, next)                \
					      : next(number, handler);                             \
	}

WRAP_HANDLER_SETTER(signal)
/* What signal() becomes in a program that is compiled as strict ISO C. */
WRAP_HANDLER_SETTER(__sysv_signal)
WRAP_HANDLER_SETTER(sysv_signal)
WRAP_HANDLER_SETTER(bsd_signal)
WRAP_HANDLER_SETTER(ssignal)
WRAP_HANDLER_SETTER(sigset)

static int change_mask(mask_changer *next, int how, const sigset_t *signals, sigset_t *earlier)
{
	return profd_crash_is_armed() ? profd_crash_change_mask(next, how, signals, earlier)
				      : next(how, signals, earlier);
}

PROFD_API int pthread_sigmask(int how, const sigset_t *signals, sigset_t *earlier)
{
	return change_mask(NEXT(pthread_sigmask), how, signals, earlier);
}

PROFD_API int sigprocmask(int how, const sigset_t *signals, sigset_t *earlier)
{
	return change_mask(NEXT(sigprocmask), how, signals, earlier);
}

PROFD_API int sigaltstack(const stack_t *stack, stack_t *earlier)
{
	__typeof__(&sigaltstack) next = NEXT(sigaltstack);
	return profd_crash_is_armed() ? profd_crash_change_stack(next, stack, earlier)
				      : next(stack, earlier);
}

PROFD_API void _exit(int status)
{
	profd_crash_before_exit();
	NEXT(_exit)(status);
	__builtin_unreachable();
}

PROFD_API void _Exit(int status)
{
	profd_crash_before_exit();
	NEXT(_Exit)(status);
	__builtin_unreachable();
}
