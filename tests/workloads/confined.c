/* Confines itself with seccomp, and then works.
 *   confined WAY LIST SCENE [COMMAND...]
 * WAY installs the filter: prctl, syscall, instruction (past libc), instructions (which also
 * gives up privileges past libc), or strict for strict mode.
 * LIST is `tight`, which kills for all that the scene does not need; `loose`; or
 * `no_ftruncate` or `no_prlimit`, which kill for that one call.
 * With -DPLAIN_NUMBER, the code of `instruction` shows which call it makes. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "agent/arch/system.h"
#include "tests/workloads/workload.h"

#define BLOCKS 100
#define BLOCK_SIZE 10000
#define BURST_ROUNDS 200
#define THREADS 20
#define END (-1)

#ifdef PLAIN_NUMBER
#define SECCOMP_NUMBER SYS_seccomp
#else
#define SECCOMP_NUMBER computed(SYS_seccomp)
#endif

static char **command;

static long computed(long number)
{
	static volatile long one = 1;
	return number - 1 + one;
}

FRAME static void *allocate(void *unused)
{
	for (int i = 0; i < BLOCKS; i++) {
		char *volatile block = malloc(BLOCK_SIZE);
		free(block);
	}
	return NULL;
}

static int say(const char *text)
{
	return write(STDOUT_FILENO, text, strlen(text)) < 0;
}

static int work(void)
{
	allocate(NULL);
	return 0;
}

static int on_cue(void)
{
	char byte;
	say("ready\n");
	while (read(STDIN_FILENO, &byte, 1) == 1)
		allocate(NULL);
	return 0;
}

/* More than the memory that is mapped at the start can hold. */
static int burst(void)
{
	for (int i = 0; i < BURST_ROUNDS; i++)
		allocate(NULL);
	return 0;
}

static void allocate_in_coroutine(void)
{
	allocate(NULL);
}

static int coroutine(void)
{
	static char stack[64 << 10];
	static ucontext_t here, there;
	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	there.uc_link = &here;
	makecontext(&there, allocate_in_coroutine, 0);
	return swapcontext(&here, &there);
}

static int threads(void)
{
	pthread_t thread;
	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&thread, NULL, allocate, NULL) || pthread_join(thread, NULL))
			return 1;
	return 0;
}

static int child(void)
{
	int status;
	if (fork() == 0)
		_exit(work());
	return wait(&status) < 0 || status;
}

static int crash(void)
{
	volatile int *volatile nowhere = NULL;
	return *nowhere; /* NOLINT(clang-analyzer-core.NullDereference) */
}

/* The loader needs no system call for a library that it has. */
static int library(void)
{
	return !dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
}

static int program(void)
{
	return execv(command[0], command);
}

static const struct scene {
	const char *name;
	int (*play)(void);
	int calls[24];
} scenes[] = {
	{ "work", work, { END } },
	{ "on_cue", on_cue, { SYS_read, END } },
	{ "burst", burst, { END } },
	{ "coroutine", coroutine, { SYS_rt_sigprocmask, END } },
	{ "library", library, { END } },
	{ "crash", crash, { END } },
	{ "child", child, { SYS_clone, SYS_set_robust_list, SYS_wait4, END } },
	{ "threads",
	  threads,
	  { SYS_clone, SYS_clone3, SYS_futex, SYS_madvise, SYS_mmap, SYS_mprotect, SYS_mremap,
	    SYS_munmap, SYS_rseq, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_set_robust_list,
	    END } },
	{ "program",
	  program,
	  { SYS_access,		 SYS_arch_prctl,      SYS_brk,	      SYS_close,
	    SYS_execve,		 SYS_fstat,	      SYS_getcwd,     SYS_mmap,
	    SYS_mprotect,	 SYS_munmap,	      SYS_newfstatat, SYS_openat,
	    SYS_pread64,	 SYS_prlimit64,	      SYS_read,	      SYS_rseq,
	    SYS_set_robust_list, SYS_set_tid_address, SYS_getrandom,  END } },
};

static struct sock_filter code[64] = {
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
};
static unsigned short length = 1;

static void answer(int call, uint32_t action)
{
	if (call != END)
		code[length++] =
			(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1);
	code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action);
}

static void write_filter(const char *list, const int *calls)
{
	if (strcmp(list, "no_ftruncate") == 0)
		answer(SYS_ftruncate, SECCOMP_RET_KILL_PROCESS);
	if (strcmp(list, "no_prlimit") == 0)
		answer(SYS_prlimit64, SECCOMP_RET_KILL_PROCESS);
	if (strcmp(list, "tight") != 0) {
		answer(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
		answer(END, SECCOMP_RET_ALLOW);
		return;
	}
	answer(SYS_write, SECCOMP_RET_ALLOW);
	answer(SYS_exit, SECCOMP_RET_ALLOW);
	answer(SYS_exit_group, SECCOMP_RET_ALLOW);
	for (; *calls != END; calls++)
		answer(*calls, SECCOMP_RET_ALLOW);
	answer(END, SECCOMP_RET_KILL_PROCESS);
}

static long confine(const char *way)
{
	struct sock_fprog filter = { length, code };
	if (strcmp(way, "instructions") == 0)
		system_enter_kernel(computed(SYS_prctl), (const long[6]){ PR_SET_NO_NEW_PRIVS, 1 });
	else
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	/* As libseccomp asks whether the kernel has the call. */
	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) != -1 || errno != EINVAL ||
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) != -1 || errno != EFAULT)
		return -1;
	if (strcmp(way, "strict") == 0)
		return prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
	if (strcmp(way, "prctl") == 0)
		return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
	if (strcmp(way, "syscall") == 0)
		return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter);
	return system_enter_kernel(SECCOMP_NUMBER,
				   (const long[6]){ SECCOMP_SET_MODE_FILTER, 0, (long)&filter });
}

int main(int argc, char **argv)
{
	const struct scene *scene = scenes;
	while (strcmp(scene->name, argv[3]) != 0)
		scene++;
	command = argv + 4;
	/* The allocator gets its memory while it may. */
	char *volatile first = malloc(2 * BLOCK_SIZE);
	free(first);
	write_filter(argv[2], scene->calls);
	int status = confine(argv[1]) != 0 || scene->play() || say("done\n");
	/* Strict mode has no other way out. */
	if (strcmp(argv[1], "strict") == 0)
		syscall(SYS_exit, status);
	return status;
}
