/* unsafe PLACE: waits for a cue at a place where the agent must not be loaded, and then for another
 * at a safe one. Build with -rdynamic; and with -DOWN_MALLOC for the place "malloc". */
#include <dlfcn.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

static volatile int waits_in_loader, waits_in_malloc;

static FRAME void wait_here(void)
{
	char cue;
	if (write(1, "ready\n", 6) != 6 || read(0, &cue, 1) != 1)
		_exit(1);
}

/* Each library's start calls this. */
void __gmon_start__(void);
void __gmon_start__(void)
{
	if (waits_in_loader && waits_in_loader--)
		wait_here();
}

#ifdef OWN_MALLOC
void *__libc_malloc(size_t size);

static __attribute__((noipa)) void *allocate(size_t size)
{
	if (waits_in_malloc && waits_in_malloc--)
		wait_here();
	return __libc_malloc(size);
}

/* It leaves no frame of its own. */
__attribute__((noipa)) void *malloc(size_t size)
{
	return allocate(size);
}
#endif

static void on_signal(int number)
{
	wait_here();
}

static int on_library(struct dl_phdr_info *info, size_t size, void *data)
{
	wait_here();
	return 1;
}

static void *load(void *unused)
{
	waits_in_loader = 1;
	return dlopen("libm.so.6", RTLD_NOW);
}

static void *confine(void *unused)
{
	struct sock_filter allow = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &allow });
	wait_here();
	return NULL;
}

static void on_thread(void *(*run)(void *))
{
	pthread_t thread;
	pthread_create(&thread, NULL, run, NULL);
	pthread_join(thread, NULL);
}

/* Its stack is large, and part of the thread's own. */
static FRAME void on_coroutine(void)
{
	char stack[256 << 10];
	ucontext_t back, there;
	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	there.uc_link = &back;
	makecontext(&there, wait_here, 0);
	swapcontext(&back, &there);
}

static FRAME void near_end_of_stack(void)
{
	setrlimit(RLIMIT_STACK, &(struct rlimit){ 1 << 20, 1 << 20 });
	volatile char used[(1 << 20) - (40 << 10)];
	used[0] = 0;
	wait_here();
}

int main(int argc, char **argv)
{
	const char *place = argv[1];
	if (strcmp(place, "handler") == 0) {
		signal(SIGUSR1, on_signal);
		raise(SIGUSR1);
	} else if (strcmp(place, "loader") == 0) {
		load(NULL);
	} else if (strcmp(place, "other-loads") == 0) {
		on_thread(load);
	} else if (strcmp(place, "callback") == 0) {
		dl_iterate_phdr(on_library, NULL);
	} else if (strcmp(place, "fork") == 0) {
		pthread_atfork(wait_here, NULL, NULL);
		if (fork() == 0)
			_exit(0);
	} else if (strcmp(place, "malloc") == 0) {
		waits_in_malloc = 1;
		void *(*volatile take)(size_t) = malloc;
		free(take(1));
	} else if (strcmp(place, "coroutine") == 0) {
		on_coroutine();
	} else if (strcmp(place, "deep") == 0) {
		near_end_of_stack();
	} else if (strcmp(place, "seccomp") == 0) {
		on_thread(confine);
	} else if (strcmp(place, "dlmopen") == 0) {
		dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_NOW);
		wait_here();
	} else {
		wait_here();
	}
	await_cue("safe");
}
