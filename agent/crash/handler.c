/* The signal handler. It lets the program's own handler go first, and reports only a signal that
 * would have ended the process, which then ends by that signal and with the same registers. */
#include "agent/crash/handler.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/arch/signal_context.h"
#include "agent/arch/system.h"
#include "agent/core/go_handler.h"
#include "agent/core/thread.h"
#include "agent/crash/actions.h"
#include "agent/crash/crash.h"
#include "agent/crash/hand_over.h"
#include "agent/crash/spare_stack.h"

/* The kernel kills at once for a fault whose signal is blocked, as it is inside its handler. So
 * this unused one is blocked in its place; a return or a siglongjmp() unblocks it just the same. */
#define STAND_IN SIGSTKFLT
#define DEEPEST_HANDLER (1 << 20)
/* How far above the stack pointer abort()'s call of raise() has left its return address. */
#define WORDS_TO_ABORT 24

/* A call of the program's handler. It lies on the stack, and a longjmp() leaves it behind. */
struct handling {
	const struct handling *self, *outer;
	const ucontext_t *context;
	struct abi_signal signal;
	/* How far below this the handler's frames can lie. */
	uintptr_t room;
};

static THREAD_LOCAL const struct handling *current_handling;
/* The signal that the stand-in stands for, or 0. */
static THREAD_LOCAL int blocked_signal;
/* For a handler that raises its signal anew, which then arrives where the fault was. */
static THREAD_LOCAL struct {
	struct abi_signal signal;
	uintptr_t ip, sp;
} last_fault;

static profd_crash_judge *_Atomic runtime_judge;
static uintptr_t abort_start, abort_size;

static bool is_fault(struct abi_signal signal)
{
	return signal.code > 0;
}

static struct abi_signal describe(int number, const siginfo_t *info)
{
	return (struct abi_signal){ number, info->si_code,
				    info->si_code > 0 ? (uintptr_t)info->si_addr
						      : (uint32_t)info->si_pid };
}

/* The handler inside which code runs that has this stack pointer and signal mask; or NULL. */
static const struct handling *find_handling(uintptr_t sp, const sigset_t *mask)
{
	const struct handling *handling = current_handling;
	uintptr_t depth = (uintptr_t)handling - sp;
	bool is_live = handling && depth < DEEPEST_HANDLER && sigismember(mask, STAND_IN) &&
		       handling->self == handling && depth < handling->room;
	return is_live ? handling : NULL;
}

/* The handlers cannot do without it, so they are taken away before a filter that forbids it. */
static long set_mask(int how, const void *signals, uintptr_t earlier)
{
	return system_enter_kernel(
		SYS_rt_sigprocmask,
		(const long[6]){ how, (long)signals, (long)earlier, KERNEL_SIGSET_SIZE });
}

static const struct handling *find_own_handling(void)
{
	sigset_t mask = { 0 };
	if (!current_handling ||
	    system_call(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, KERNEL_SIGSET_SIZE) != 0)
		return NULL;
	return find_handling((uintptr_t)&mask, &mask);
}

static void report(struct abi_signal signal, const ucontext_t *context,
		   const struct handling *handling, uint32_t flags)
{
	struct abi_fault fault = { .flags = flags, .signal = signal };
	if (handling && handling->signal.number == signal.number && !is_fault(signal)) {
		fault.signal = handling->signal;
		context = handling->context;
	} else if (handling) {
		fault.handling = handling->signal;
	} else if (last_fault.signal.number == signal.number && !is_fault(signal) &&
		   last_fault.ip == context_ip(context) && last_fault.sp == context_sp(context)) {
		fault.signal = last_fault.signal;
	}
	context_describe(context, &fault);
	hand_over(&fault, NULL);
}

static void change_mask(int how, int number)
{
	set_mask(how, &(uint64_t){ signal_bit(number) }, 0);
}

/* It stays pending until this handler has returned. */
static void send_again(int number, siginfo_t *info)
{
	change_mask(SIG_BLOCK, number);
	if (system_call(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, info) != 0)
		raise(number);
}

/* If its handler returns, abort() ends the process in a way that no wrapper sees. */
static bool is_from_abort(struct abi_signal signal, const ucontext_t *context)
{
	if (signal.number != SIGABRT || signal.code != SI_TKILL ||
	    signal.source != (uint32_t)getpid())
		return false;
	const uintptr_t *words = (const uintptr_t *)context_sp(context);
	for (unsigned i = 0; i < WORDS_TO_ABORT; i++)
		if (words[i] - abort_start - 1 < abort_size)
			return true;
	return false;
}

static bool is_from_instruction(struct abi_signal signal)
{
	return is_fault(signal) && !signal_is_request(signal.number);
}

static void crash(int number, siginfo_t *info, ucontext_t *context, const struct handling *handling)
{
	/* The first process of a pid namespace dies only of a signal from its own instruction. */
	struct abi_signal signal = describe(number, info);
	bool is_first = getpid() == 1;
	if (is_first && !is_from_instruction(signal) && !is_from_abort(signal, context)) {
		profd_notice(ABI_NOTICE_IGNORED_SIGNAL);
		return;
	}
	report(signal, context, handling, 0);
	action_restore_default(number);
	send_again(number, info);
	sigdelset(&context->uc_sigmask, number);
	if (is_first)
		context_repeat_trap(context, info);
}

/* Whether the program's handler is Go's, and will end the process. */
static bool is_fatal_to_go(const struct sigaction *action, struct abi_signal signal,
			   const ucontext_t *context)
{
	if (is_from_instruction(signal))
		return !action_is_passed_on_by_go(signal.number) &&
		       go_handler_dies_of(action, signal.number);
	return go_handler_is(action) && is_from_abort(signal, context);
}

/* The swap is safe only where the wrappers tell when the program unblocks the signal. */
static void block_stand_in(int number, const struct sigaction *action, const ucontext_t *context)
{
	change_mask(SIG_BLOCK, STAND_IN);
	blocked_signal = 0;
	if (number == SIGABRT || !actions_are_wrapped() ||
	    sigismember(&context->uc_sigmask, STAND_IN))
		return;
	if (!(action->sa_flags & SA_NODEFER) || sigismember(&action->sa_mask, number))
		blocked_signal = number;
	change_mask(SIG_UNBLOCK, number);
}

int profd_crash_change_mask(mask_changer *next, int how, const sigset_t *signals, sigset_t *earlier)
{
	int was_blocked = blocked_signal;
	if (was_blocked && how == SIG_UNBLOCK && signals && sigismember(signals, was_blocked))
		blocked_signal = 0;
	const struct handling *handling = earlier ? find_own_handling() : NULL;
	bool is_stood_in = handling && !sigismember(&handling->context->uc_sigmask, STAND_IN);
	int result = next(how, signals, earlier);
	if (result != 0 || !is_stood_in)
		return result;
	sigdelset(earlier, STAND_IN);
	if (was_blocked)
		sigaddset(earlier, was_blocked);
	return 0;
}

static uintptr_t room_below(const void *address, const stack_t *alternate)
{
	uintptr_t height = (uintptr_t)address - (uintptr_t)alternate->ss_sp;
	return height < alternate->ss_size ? height : DEEPEST_HANDLER;
}

static void call_program(int number, siginfo_t *info, void *data)
{
	ucontext_t *context = data;
	int saved_errno = errno;
	struct sigaction action = action_of(number);
	/* Another thread has changed it since; a fault will come again. */
	if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
		send_again(number, info);
		return;
	}
	if (action.sa_flags & SA_RESETHAND)
		action_set(number, &(struct sigaction){ .sa_handler = SIG_DFL });
	struct handling handling = {
		.self = &handling,
		.outer = find_handling(context_sp(context), &context->uc_sigmask),
		.context = context,
		.signal = describe(number, info),
		.room = room_below(&handling, &context->uc_stack),
	};
	if (is_fault(handling.signal))
		last_fault = (__typeof__(last_fault)){ handling.signal, context_ip(context),
						       context_sp(context) };
	current_handling = &handling;
	int outer_blocked = blocked_signal;
	block_stand_in(number, &action, context);
	spare_stack_back_up(context);
	errno = saved_errno;
	/* Some handlers take the context without having asked for SA_SIGINFO. */
	action.sa_sigaction(number, info, context);
	saved_errno = errno;
	change_mask(SIG_BLOCK, number);
	current_handling = handling.outer;
	blocked_signal = outer_blocked;

	if (is_from_abort(handling.signal, context))
		report(handling.signal, context, handling.outer, 0);
	/* A handler that gives up resets the action, and lets the fault come again. */
	if (!actions_are_wrapped() && context_ip(context) == last_fault.ip)
		actions_reclaim();
	errno = saved_errno;
}

/* Whether the kernel went over to the alternate stack only for the agent's sake. */
static bool is_on_wrong_stack(const struct sigaction *action, const ucontext_t *context)
{
	uintptr_t bottom = (uintptr_t)context->uc_stack.ss_sp, size = context->uc_stack.ss_size;
	return !(action->sa_flags & SA_ONSTACK) && (uintptr_t)context - bottom < size &&
	       context_sp(context) - bottom > size;
}

/* The kernel's own write grows a stack that may grow, and fails where a plain one would fault. */
static bool has_room(ucontext_t *context, intptr_t shift)
{
	uintptr_t lowest = (uintptr_t)context_frame(context) + shift;
	for (uintptr_t at = context_sp(context) - RED_ZONE - KERNEL_SIGSET_SIZE;;
	     at = at - lowest > system_page_size() ? at - system_page_size() : lowest) {
		if (set_mask(SIG_BLOCK, NULL, at) != 0)
			return false;
		if (at == lowest)
			return true;
	}
}

enum next_step { STEP_RETURN, STEP_CALL, STEP_MOVE };

static enum next_step decide(int number, siginfo_t *info, ucontext_t *context, bool is_from_kernel)
{
	struct sigaction action = action_of(number);
	struct abi_signal signal = describe(number, info);
	const struct handling *handling = find_handling(context_sp(context), &context->uc_sigmask);
	bool is_blocked = handling && blocked_signal == number;
	if (is_blocked && !is_fault(signal)) {
		send_again(number, info);
		sigaddset(&context->uc_sigmask, number);
		return STEP_RETURN;
	}
	/* The program's handler has passed the signal on to the one that it once replaced. */
	const struct handling *caller = is_from_kernel ? NULL : find_own_handling();
	bool is_passed_back = caller && caller->context == context;
	bool must_move = is_from_kernel && is_on_wrong_stack(&action, context);
	if (action.sa_handler == SIG_DFL || is_blocked || is_passed_back ||
	    (must_move && !has_room(context, context_shift(context)))) {
		crash(number, info, context, handling);
		return STEP_RETURN;
	}
	profd_crash_judge *judge = runtime_judge;
	if ((judge && !judge(number, context_ip(context))) ||
	    is_fatal_to_go(&action, signal, context))
		report(signal, context, handling, ABI_FAULT_GOES_ON);
	return must_move ? STEP_MOVE : STEP_CALL;
}

/* For a signal whose handler is no sign of a crash. The kernel has run it as the action asks. */
static __attribute__((noinline)) void pass_on(int number, siginfo_t *info, ucontext_t *context)
{
	int saved_errno = errno;
	struct sigaction action = action_of(number);
	struct abi_signal signal = describe(number, info);
	bool has_handler = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
	if (action.sa_handler == SIG_DFL) {
		crash(number, info, context,
		      find_handling(context_sp(context), &context->uc_sigmask));
	} else if (has_handler && action.sa_flags & SA_RESETHAND) {
		struct sigaction reset = action;
		reset.sa_handler = SIG_DFL;
		action_set(number, &reset);
	} else if (is_fatal_to_go(&action, signal, context)) {
		report(signal, context, NULL, ABI_FAULT_GOES_ON);
	}
	errno = saved_errno;
	if (has_handler)
		action.sa_sigaction(number, info, context);
}

/* Go without C code takes the thread pointer for itself, so that nothing of libc's works. It calls
 * the handler that it has replaced when it wants to die. */
static void die_without_libc(int number)
{
	system_call(SYS_rt_sigaction, number, (uint64_t[4]){ 0 }, NULL, KERNEL_SIGSET_SIZE);
	change_mask(SIG_UNBLOCK, number);
	system_call(SYS_tgkill, system_call(SYS_getpid), system_call(SYS_gettid), number);
}

static __attribute__((noinline)) void handle(int number, siginfo_t *info, void *context,
					     bool is_from_kernel)
{
	int saved_errno = errno;
	enum next_step step = decide(number, info, context, is_from_kernel);
	errno = saved_errno;
	if (step == STEP_MOVE)
		context_move(context, context_shift(context), call_program, number, info);
	if (step == STEP_CALL)
		call_program(number, info, context);
}

void handler_on_signal(int number, siginfo_t *info, void *context)
{
	if (!thread_is_from_libc())
		die_without_libc(number);
	else if (signal_means_crash(number))
		handle(number, info, context, context_is_from_kernel(context));
	else
		pass_on(number, info, context);
}

__attribute__((destructor)) void profd_crash_before_exit(void)
{
	const struct handling *handling = find_own_handling();
	if (handling)
		report(handling->signal, handling->context, NULL, ABI_FAULT_EXITED);
	hand_over_stand_back();
}

static __attribute__((noinline)) void report_failfast(const char *message,
						      const struct abi_registers *registers)
{
	struct abi_fault fault = {
		.flags = ABI_FAULT_FAILFAST | ABI_FAULT_GOES_ON,
		.signal = { SIGABRT, SI_TKILL, getpid() },
	};
	/* The call has a line in profd_failfast() itself, unlike the inlined reading. */
	struct abi_registers at_call = *registers;
	at_call.ip = (uintptr_t)__builtin_return_address(0);
	registers_describe(&at_call, &fault);
	hand_over(&fault, message);
}

void profd_failfast(const char *message)
{
	PROFD_RAISE(failfast, message);
	if (message) {
		struct iovec line[] = { { (void *)message, strlen(message) }, { "\n", 1 } };
		system_call(SYS_writev, STDERR_FILENO, line, 2);
	}
	struct abi_registers registers;
	abi_read_registers(&registers);
	report_failfast(message, &registers);
	abort();
}

void profd_crash_guard_runtime(profd_crash_judge *judge)
{
	if (!profd_crash_is_armed())
		return;
	runtime_judge = judge;
	actions_reclaim();
}

void handler_prepare(void)
{
	Dl_info library;
	const ElfW(Sym) *symbol = NULL;
	if (dladdr1(abort, &library, (void **)&symbol, RTLD_DL_SYMENT) && symbol) {
		abort_start = (uintptr_t)library.dli_saddr;
		abort_size = symbol->st_size;
	}
}
