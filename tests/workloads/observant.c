/* Prints what a program can see of its own state, which must be the same with the agent as alone.
 *   observant SCENE [ARGUMENT...] */
#include <alloca.h>
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define PAGE 4096
#define MEBIBYTE (1L << 20)

static char **arguments;

FRAME static void allocate(void)
{
	char *volatile block = malloc(2 * MEBIBYTE);
	free(block);
}

static void *idle(void *unused)
{
	return NULL;
}

static long status_number(const char *key)
{
	char text[4096] = "";
	int fd = open("/proc/self/status", O_RDONLY);
	if (read(fd, text, sizeof(text) - 1) < 0 || close(fd) < 0)
		abort();
	return atol(strstr(text, key) + strlen(key));
}

static void run_thread(void)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 64 << 10);
	pthread_t thread;
	if (pthread_create(&thread, &attributes, idle, NULL) != 0 ||
	    pthread_join(thread, NULL) != 0)
		abort();
}

/* The limit leaves 1 MiB to spare; then it is too low. */
static void locked_memory(void)
{
	allocate();
	long size = strtol(arguments[0], NULL, 10) * 1024;
	if (!size) {
		printf("%ld\n", status_number("VmSize:"));
		return;
	}
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ size + MEBIBYTE, size + MEBIBYTE });
	printf("locked %d\n", mlockall(MCL_CURRENT | MCL_FUTURE));
	run_thread();
	long excess = status_number("VmLck:") * 1024 - size;
	printf("all and no more %d\n", labs(excess) < MEBIBYTE / 4);
	printf("small %d\n", status_number("VmRSS:") * 1024 < size + MEBIBYTE);
	munlockall();
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ size / 2, size / 2 });
	printf("past the limit %d\n", mlockall(MCL_CURRENT));
}

static void address_space(void)
{
	allocate();
	setrlimit(RLIMIT_AS, &(struct rlimit){ 64 * MEBIBYTE, 64 * MEBIBYTE });
	for (int i = 0; i < 20000; i++)
		allocate();
	char *volatile block = malloc(48 * MEBIBYTE);
	printf("allocated %d\n", block != NULL);
	free(block);
}

static void descriptors(void)
{
	struct stat status;
	for (int fd = 0; fd < sysconf(_SC_OPEN_MAX) && fd < 4096; fd++)
		if (fcntl(fd, F_GETFD) >= 0 || fstat(fd, &status) == 0 || write(fd, "", 0) == 0)
			printf("open %d\n", fd);
	for (int fd = 1020; fd < 1024; fd++)
		printf("used %d\n", dup2(STDOUT_FILENO, fd) == fd && fstat(fd, &status) == 0);
}

static void listed_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	for (const struct dirent *entry; (entry = readdir(folder));)
		puts(entry->d_name);
}

/* The first look-up fails, and the first allocation is made inside the loader. */
static void heap(void)
{
	void *absent = dlsym(RTLD_DEFAULT, "absent");
	run_thread();
	dlclose(dlopen("libz.so.1", RTLD_NOW));
	absent = absent ?: dlsym(RTLD_DEFAULT, "absent");
	allocate();
	run_thread();
	if (fork() == 0)
		_exit(0);
	wait(NULL);
	printf("error %d\n", !absent && dlerror() != NULL);
	/* A thread that has allocated or freed has an arena of its own. */
	char text[4096] = "";
	FILE *file = fmemopen(text, sizeof(text) - 1, "w");
	malloc_info(0, file);
	fclose(file);
	printf("one arena %d\n", !strstr(text, "<heap nr=\"1\">"));
}

static void show_mask(int number)
{
	sigset_t mask;
	sigprocmask(SIG_BLOCK, NULL, &mask);
	for (int each = 1; each < SIGRTMIN; each++)
		if (sigismember(&mask, each))
			printf("blocked %d\n", each);
}

static void signal_state(void)
{
	stack_t stack;
	sigaltstack(NULL, &stack);
	printf("no signal stack %d\n", stack.ss_flags == SS_DISABLE);
	signal(SIGSEGV, show_mask);
	raise(SIGSEGV);
}

/* Where the kernel lacks a way, the page stays as it is. */
static void make_guard(char *page, const char *way)
{
	const int fixed = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, guard_install = 102;
	if (!way)
		mprotect(page, PAGE, PROT_NONE);
	else if (strcmp(way, "syscall") == 0)
		syscall(SYS_mprotect, page, PAGE, PROT_NONE);
	else if (strcmp(way, "pkey_mprotect") == 0)
		pkey_mprotect(page, PAGE, PROT_NONE, -1);
	else if (strcmp(way, "munmap") == 0)
		munmap(page, PAGE);
	else if (strcmp(way, "madvise") == 0)
		madvise(page, PAGE, guard_install);
	else if (mmap(page, PAGE, PROT_NONE, fixed, -1, 0) != page)
		abort();
}

static void *run_below_guard(void *room)
{
	char *bottom = (char *)room + PAGE - (uintptr_t)room % PAGE;
	make_guard(bottom + 16 * PAGE, arguments[0]);
	static ucontext_t here, there;
	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = bottom, .ss_size = 16 * PAGE };
	there.uc_link = &here;
	makecontext(&there, allocate, 0);
	swapcontext(&here, &there);
	if (mmap(bottom + 16 * PAGE, PAGE, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
		puts("back");
	return NULL;
}

/* A coroutine on a piece of the main stack, below a guard page. */
static void carved_stack(void)
{
	run_below_guard(alloca(20 * PAGE));
}

static void *carve(void *unused)
{
	return run_below_guard(alloca(20 * PAGE));
}

/* The main stack would grow back into a hole. */
static void carved_thread_stack(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, carve, NULL);
	pthread_join(thread, NULL);
}

static void lent_stack(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, run_below_guard, alloca(20 * PAGE));
	pthread_join(thread, NULL);
}

static int answer(void *unused)
{
	return -42;
}

static void c11_thread(void)
{
	thrd_t thread;
	int result = 0;
	if (thrd_create(&thread, answer, NULL) == thrd_success)
		thrd_join(thread, &result);
	printf("%d\n", result);
}

static void plugin(void)
{
	((void (*)(void))dlsym(dlopen(arguments[0], RTLD_LAZY), "work"))();
}

static void (*fail)(void);

static void *keep_failing(void *unused)
{
	for (;;)
		fail();
}

/* Each child throws, after a fork that came while another thread was throwing. */
static void fork_beside_throws(void)
{
	fail = (void (*)(void))dlsym(dlopen(arguments[0], RTLD_NOW), "fail");
	fail();
	pthread_t thread;
	pthread_create(&thread, NULL, keep_failing, NULL);
	int status = 0;
	for (int i = 0; i < 50 && !status; i++) {
		if (fork() == 0) {
			alarm(10);
			fail();
			_exit(0);
		}
		wait(&status);
	}
	dprintf(STDOUT_FILENO, "status %d\n", status);
	_exit(0);
}

static int run_true(void *unused)
{
	return execv("/bin/true", (char *[]){ "true", NULL });
}

/* The first call binds execv(), which takes the loader more than the one page. */
static void exec_on_small_stack(void)
{
	execv("/absent", (char *[]){ "absent", NULL });
	char *guard = mmap(NULL, 17 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(guard + 16 * PAGE, PAGE, PROT_READ | PROT_WRITE);
	int status;
	clone(run_true, guard + 17 * PAGE, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
	wait(&status);
	printf("status %d\n", status);
}

/* Starts the program in every way that libc has, in a new root if one is given. */
static void children(void)
{
	char *path = arguments[0], *name = basename(path), *words[] = { name, NULL };
	if (arguments[1] && (chroot(arguments[1]) < 0 || chdir("/") < 0))
		abort();
	for (int way = 0; way < 13; way++) {
		pid_t pid = fork();
		if (pid == 0) {
			switch (way) {
			case 0:
				_exit(execv(path, words));
			case 1:
				_exit(execve(path, words, environ));
			case 2:
				_exit(execvp(name, words));
			case 3:
				_exit(execvpe(name, words, environ));
			case 4:
				_exit(execl(path, name, NULL));
			case 5:
				_exit(execle(path, name, NULL, environ));
			case 6:
				_exit(execlp(name, name, NULL));
			case 7:
				_exit(fexecve(open(path, O_RDONLY), words, environ));
			case 8:
				_exit(execveat(AT_FDCWD, path, words, environ, 0));
			case 9:
				_exit(posix_spawn(&pid, path, NULL, NULL, words, environ) ||
				      wait(NULL) < 0);
			case 10:
				_exit(posix_spawnp(&pid, name, NULL, NULL, words, environ) ||
				      wait(NULL) < 0);
			case 11:
				_exit(system(path)); /* NOLINT(cert-env33-c) */
			default:
				_exit(pclose(popen(path, "w"))); /* NOLINT(cert-env33-c) */
			}
		}
		int status;
		waitpid(pid, &status, 0);
		dprintf(STDOUT_FILENO, "way %d: %d\n", way, status);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "locked_memory", locked_memory },
		{ "address_space", address_space },
		{ "descriptors", descriptors },
		{ "listed_descriptors", listed_descriptors },
		{ "heap", heap },
		{ "signal_state", signal_state },
		{ "carved_stack", carved_stack },
		{ "carved_thread_stack", carved_thread_stack },
		{ "lent_stack", lent_stack },
		{ "c11_thread", c11_thread },
		{ "plugin", plugin },
		{ "fork_beside_throws", fork_beside_throws },
		{ "exec_on_small_stack", exec_on_small_stack },
		{ "children", children },
	};
	arguments = argv + 2;
	for (size_t i = 0; i < sizeof(scenes) / sizeof(*scenes); i++)
		if (strcmp(argv[1], scenes[i].name) == 0)
			scenes[i].play();
	return 0;
}
