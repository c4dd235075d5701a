/* A program to inject into. It runs one command for each line of input, and then prints
 * "done N" for the Nth. Build it with -DPOINTERS, -DPROTECTS or -DBARE_FILTER for more. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define MIB ((size_t)1 << 20)
#define CHECK(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), _exit(1)))

static void *volatile last;
static void *old_block, *plugin;
static const char *argument;

/* With POINTERS: copies of &free from the loader, and from main(). */
#ifdef POINTERS
static void (*volatile initial_release)(void *) = free;
#endif
static void (*volatile *release)(void *);

FRAME static void leak(void)
{
	last = malloc(2 * MIB);
}

FRAME static void leak_more(void)
{
	last = malloc(3 * MIB);
}

FRAME static void leak_in_libc(void)
{
	CHECK(asprintf((char **)&last, "%*d", 4 * (int)MIB, 1) > 0);
}

FRAME static void leak_mapping(void)
{
	last = mmap(NULL, 5 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* All are held at once, so that no new block takes the address of one that seems live. */
FRAME static void frees_all(void)
{
	void *first = last = calloc(2, MIB), *second = last = realloc(NULL, 2 * MIB);
	free(old_block);
	old_block = NULL;
	free(first);
	free(second);
}

FRAME static void frees_directly(void)
{
	free(last = malloc(6 * MIB));
}

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

FRAME static void waits(void)
{
	int64_t until = clock_now(CLOCK_REALTIME) + MILLISECOND;
	pthread_mutex_timedlock(&held, &(struct timespec){ until / SECOND, until % SECOND });
}

static void *named_thread(void *unused)
{
	pthread_setname_np(pthread_self(), "newcomer");
	return NULL;
}

static void start_thread(void)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, named_thread, NULL) == 0);
	pthread_join(thread, NULL);
}

/* The argument is the flags, a space and the path. */
static void open_plugin(void)
{
	char *path;
	int flags = (int)strtol(argument, &path, 10);
	CHECK(plugin = dlopen(path + 1, flags));
}

static void use_plugin(void)
{
	((void (*)(void))dlsym(plugin, "plugin_leaks"))();
	CHECK(((void *(*)(const char *))dlsym(plugin, "plugin_loads"))("beside.so"));
}

static void close_plugin(void)
{
	CHECK(dlclose(plugin) == 0);
}

/* The child takes the commands from now on. */
static void hand_to_child(void)
{
	int status = 0;
	if (fork() == 0) {
		printf("child %d\n", getpid());
		return;
	}
	wait(&status);
	_exit(status != 0);
}

static void fork_once(void)
{
	int status = 0;
	pid_t child = fork();
	if (child == 0) {
		free(last = malloc(100));
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void run_shell(void)
{
	CHECK(system(argument) == 0); /* NOLINT(cert-env33-c) */
}

static void replace(void)
{
	execl("/bin/sh", "sh", "-c", argument, NULL);
}

/* It kills for the calls that only the agent would make from here on. */
static void confine(void)
{
#define KILL_FOR(name)                                         \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		KILL_FOR(mprotect),
		KILL_FOR(openat),
		KILL_FOR(memfd_create),
		KILL_FOR(futex),
		KILL_FOR(rt_sigprocmask),
		KILL_FOR(rt_sigaction),
		KILL_FOR(process_vm_readv),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(code) / sizeof(*code), code };
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static char *trap;

static void open_trap(int number)
{
	mprotect(trap, 1, PROT_READ | PROT_WRITE);
}

static void set_handler(void)
{
	CHECK(signal(SIGSEGV, open_trap) == SIG_DFL);
}

static void recover(void)
{
	struct sigaction present;
	CHECK(sigaction(SIGSEGV, NULL, &present) == 0 && present.sa_handler == open_trap);
	trap = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*(volatile char *)trap = 1;
}

FRAME static void crash(void)
{
	__builtin_trap();
}

/* Nothing near the comparison shows that it is one of free()'s address. */
static void compare(void)
{
#ifdef POINTERS
	void *volatile copies[] = { free, initial_release, dlsym(dlopen(NULL, RTLD_NOW), "free") };
	for (size_t i = 0; i < sizeof(copies) / sizeof(*copies); i++)
		CHECK(copies[i] == (void *)*release);
#endif
}

/* Each block here is followed by one at its address that is hardly ever sampled. */
FRAME static void frees_and_reuses(void)
{
	for (int i = 0; i < 100000; i++) {
		(*release)(last = malloc(24));
		last = malloc(0);
	}
}

/* Each of these checks its own results for as long as the program runs. */

static _Atomic bool is_ending;
static pthread_mutex_t counter_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile long counter;

static void churn(void)
{
	errno = EDOM;
	char *volatile block = malloc(5000);
	memset(block, 7, 5000);
	pthread_mutex_lock(&counter_lock);
	long before = counter++;
	block = realloc(block, 9000);
	CHECK(counter == before + 1 && block[4999] == 7);
	pthread_mutex_unlock(&counter_lock);
	free(block);
	CHECK(errno == EDOM);
}

static const char *busy_plugin;

static void reload(void)
{
	void *library = dlopen(busy_plugin, RTLD_LAZY);
	CHECK(library);
	((void (*)(void *, void *))dlsym(library, "plugin_frees"))(malloc(10), malloc(10));
	dlclose(library);
}

static void on_bus(int number)
{
	_exit(2);
}

static void flip_handler(void)
{
	static sighandler_t expected = SIG_DFL;
	struct sigaction next = { .sa_handler = expected == on_bus ? open_trap : on_bus }, earlier;
	sigaction(SIGBUS, &next, &earlier);
	Dl_info place;
	/* A call that had passed its slot before the routing may be shown the agent's. */
	CHECK(earlier.sa_handler == expected ||
	      (dladdr(earlier.sa_handler, &place) && strstr(place.dli_fname, "libprofd")));
	expected = next.sa_handler;
}

static void *repeat(void *step)
{
	for (unsigned i = 0; !is_ending; i++) {
		((void (*)(void))step)();
		if (step != churn || i % 64 == 0)
			usleep(step == fork_once ? 5000 : 500);
	}
	return NULL;
}

static pthread_t workers[6];

/* The argument is the plugin's path. */
static void get_busy(void)
{
	void *const steps[] = { churn, churn, reload, flip_handler, fork_once, start_thread };
	busy_plugin = strdup(argument);
	for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++)
		CHECK(pthread_create(&workers[i], NULL, repeat, steps[i]) == 0);
}

static void calm_down(void)
{
	is_ending = true;
	for (size_t i = 0; i < sizeof(workers) / sizeof(*workers); i++)
		pthread_join(workers[i], NULL);
}

/* As profd would, where it cannot borrow a thread. The argument is the library's path. */
static void route(void)
{
	void *library = dlopen(argument, RTLD_NOW | RTLD_GLOBAL);
	CHECK(library);
	((void (*)(void))dlsym(library, "profd_route"))();
}

static void call_once(void)
{
	free(last = malloc(1));
}

static const struct {
	const char *name;
	void (*run)(void);
} commands[] = {
#define COMMAND(name)       \
	{                   \
#name, name \
	}
	COMMAND(leak),
	COMMAND(leak_more),
	COMMAND(leak_in_libc),
	COMMAND(leak_mapping),
	COMMAND(frees_all),
	COMMAND(frees_directly),
	COMMAND(replace),
	COMMAND(waits),
	COMMAND(start_thread),
	COMMAND(open_plugin),
	COMMAND(use_plugin),
	COMMAND(close_plugin),
	COMMAND(hand_to_child),
	COMMAND(fork_once),
	COMMAND(run_shell),
	COMMAND(confine),
	COMMAND(set_handler),
	COMMAND(recover),
	COMMAND(crash),
	COMMAND(compare),
	COMMAND(get_busy),
	COMMAND(calm_down),
	COMMAND(route),
	COMMAND(call_once),
	COMMAND(frees_and_reuses),
};

/* Opens the offset table, and closes some variables.
 */
static void protect(void)
{
#ifdef PROTECTS
	extern char _GLOBAL_OFFSET_TABLE_[];
	static _Alignas(4096) void *pages[2][512];
	CHECK(mprotect(pages[0], 1, PROT_READ) == 0 && mprotect(pages[1], 1, PROT_NONE) == 0);
	CHECK(mprotect((void *)((uintptr_t)_GLOBAL_OFFSET_TABLE_ & -4096), 1,
		       PROT_READ | PROT_WRITE) == 0);
#endif
}

#ifdef BARE_FILTER
__asm__(".pushsection .text; mov $317, %eax; syscall; ret; .popsection");
#endif

int main(void)
{
	protect();
	old_block = malloc(8 * MIB);
#ifdef POINTERS
	release = malloc(sizeof(*release));
	*release = free;
#endif
	pthread_mutex_lock(&held);
	setlinebuf(stdout);
	puts("ready");
	char line[4096];
	for (int count = 1; fgets(line, sizeof(line), stdin); count++) {
		char *rest = line;
		const char *name = strsep(&rest, " \n");
		argument = strsep(&rest, "\n");
		size_t i = 0;
		while (strcmp(commands[i].name, name) != 0)
			CHECK(++i < sizeof(commands) / sizeof(*commands));
		commands[i].run();
		printf("done %d.\n", count);
	}
	_exit(0);
}
