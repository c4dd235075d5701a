/* core_signals WAY: meets a signal that dumps core, and is no fault, in the way of that name. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static const int numbers[] = { SIGQUIT, SIGTRAP, SIGSYS, SIGXCPU, SIGXFSZ };
#define COUNT (sizeof(numbers) / sizeof(numbers[0]))

static void lower_limit(int resource, rlim_t value)
{
	struct rlimit limit;
	getrlimit(resource, &limit);
	limit.rlim_cur = value;
	setrlimit(resource, &limit);
}

FRAME static void quit(void)
{
	kill(getpid(), SIGQUIT);
}

static void send_trap(void)
{
	kill(getpid(), SIGTRAP);
}

static void break_while_blocked(void)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	__asm__ volatile("int3");
}

FRAME static void await_quit(void)
{
	await_cue("ready");
}

FRAME static void break_here(void)
{
	__asm__ volatile("int3"); /* breaking line */
}

FRAME static void call_forbidden(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getsid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code });
	getsid(0);
}

FRAME static void use_cpu_time(void)
{
	lower_limit(RLIMIT_CPU, 0);
	for (;;)
		__asm__ volatile("");
}

FRAME static void fill_file(void)
{
	lower_limit(RLIMIT_FSIZE, 0);
	if (write(open("full", O_WRONLY | O_CREAT, 0600), "x", 1) < 0)
		exit(3);
}

static void say(int number)
{
	printf("caught %d\n", number);
	fflush(stdout);
}

FRAME static void quit_twice(void)
{
	sysv_signal(SIGQUIT, say);
	raise(SIGQUIT);
	raise(SIGQUIT);
}

static void give_up(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

FRAME static void break_and_give_up(void)
{
	signal(SIGTRAP, give_up);
	break_here();
}

static void end_in_order(int number)
{
	exit(0);
}

static void quit_in_order(void)
{
	signal(SIGQUIT, end_in_order);
	quit();
}

static const char *describe(sighandler_t handler)
{
	if (handler == SIG_DFL || handler == SIG_IGN)
		return handler == SIG_DFL ? "default" : "ignored";
	return handler == say ? "own" : "other";
}

static void show(void)
{
	for (size_t i = 0; i < COUNT; i++) {
		struct sigaction action;
		sigaction(numbers[i], NULL, &action);
		printf("%d %s %#x %d\n", numbers[i], describe(action.sa_handler), action.sa_flags,
		       sigismember(&action.sa_mask, numbers[i]));
	}
	fflush(stdout);
}

static void show_after_exec(void)
{
	if (fork() == 0)
		_exit(execl("/proc/self/exe", "child", "show", NULL));
	wait(NULL);
}

/* As Chromium's sandbox does, which complains of a handler for SIGSYS that is not its own. */
static void swap_by_system_call(void)
{
	for (size_t i = 0; i < COUNT; i++) {
		struct {
			sighandler_t handler;
			unsigned long flags, restorer, mask;
		} own = { say, SA_NODEFER, 0, 1 }, first, second;
		syscall(SYS_rt_sigaction, numbers[i], &own, &first, sizeof(own.mask));
		syscall(SYS_rt_sigaction, numbers[i], &first, &second, sizeof(own.mask));
		printf("%s %lx %lx, %s %lx %lx\n", describe(first.handler), first.flags, first.mask,
		       describe(second.handler), second.flags, second.mask);
	}
	fflush(stdout);
}

FRAME static void swap_and_quit(void)
{
	swap_by_system_call();
	kill(getpid(), SIGQUIT);
}

static void observe(void)
{
	sighandler_t (*const setters[])(int, sighandler_t) = { signal, sysv_signal, ssignal,
							       sigset };
	const sighandler_t handlers[] = { say, SIG_IGN, SIG_DFL };
	show();
	show_after_exec();
	siginterrupt(SIGQUIT, 1);
	for (size_t turn = 0; turn < 4 * 3; turn++) {
		for (size_t i = 0; i < COUNT; i++) {
			puts(describe(setters[turn / 3](numbers[i], handlers[turn % 3])));
			if (handlers[turn % 3] != SIG_DFL)
				raise(numbers[i]);
		}
		show();
		show_after_exec();
	}

	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGQUIT);
	sigprocmask(SIG_BLOCK, &set, NULL);
	quit();
	printf("awaited %d\n", sigwaitinfo(&set, NULL));
}

/* The least that the kernel accepts, with a guard page below. */
FRAME static void quit_on_small_stack(void)
{
	const size_t page = 4096;
	char *guard = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(guard + page, page, PROT_READ | PROT_WRITE);
	stack_t own = { .ss_sp = guard + page, .ss_size = 2048 }, shown = { 0 };
	if (sigaltstack(&own, NULL) == 0 && sigaltstack(NULL, &shown) == 0 &&
	    (shown.ss_sp != own.ss_sp || shown.ss_size != own.ss_size || shown.ss_flags))
		exit(3);
	quit();
}

#define WAY(function)               \
	{                           \
#function, function \
	}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = { WAY(quit),
		     WAY(await_quit),
		     WAY(send_trap),
		     WAY(break_while_blocked),
		     WAY(break_here),
		     WAY(call_forbidden),
		     WAY(use_cpu_time),
		     WAY(fill_file),
		     WAY(quit_twice),
		     WAY(break_and_give_up),
		     WAY(quit_in_order),
		     WAY(show),
		     WAY(observe),
		     WAY(swap_and_quit),
		     WAY(quit_on_small_stack) };
	lower_limit(RLIMIT_CORE, 0);
	for (size_t i = 0; i < sizeof(ways) / sizeof(ways[0]); i++)
		if (strcmp(arguments[1], ways[i].name) == 0)
			ways[i].run();
	return 0;
}
