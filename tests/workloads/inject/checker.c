/* checker WORK...: one thread for each word, which repeats that work and checks all that it can.
 * After the cue, each must finish two more rounds. Build with -rdynamic -mno-red-zone. */
#include <cpuid.h>
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define NAP (15 * MILLISECOND)
#define CHECK(condition) \
	((condition) ? 0 : (dprintf(1, "wrong: %s (%m)\n", #condition), _exit(1), 0))
/* x87, SSE, AVX and AVX-512. */
#define VECTOR_FEATURES 0xe7

static const struct timespec nap = { 0, NAP };
static __thread unsigned seed;
static __thread volatile int signals_seen, was_borrowed;

/* Each library's start calls this. It does to a borrowed thread the worst that C code may. */
void __gmon_start__(void);
void __gmon_start__(void)
{
	errno = EDOM;
	was_borrowed = 1;
	if (__builtin_cpu_supports("avx"))
		__asm__ volatile("vzeroall" ::: "memory", "xmm0", "xmm1", "xmm2", "xmm3");
	if (__builtin_cpu_supports("avx512f"))
		__asm__ volatile("vpternlogd $0xff, %zmm31, %zmm31, %zmm31; kxnorw %k1, %k1, %k1");
}

static void scramble(uint8_t *bytes, size_t size)
{
	while (size--)
		*bytes++ = rand_r(&seed);
}

/* Holds known values in all registers, the direction flag and the red zone around @WAIT. */
#define HOLD(WAIT)                                                                            \
	__asm__ volatile(                                                                     \
		"mov %[features], %%eax; xor %%edx, %%edx; xrstor64 (%[before])\n"            \
		".set at, 0\n"                                                                \
		".irp r, r8, r9, r10, r12, r13, r14, rdx\n"                                   \
		"mov at(%[words]), %%\\r; .set at, at + 8\n"                                  \
		".endr\n"                                                                     \
		".irp n, 1, 2, 8, 15, 16; mov %%r8, -8 * \\n(%%rsp); .endr\n"                 \
		"std\n" WAIT "\n"                                                             \
		".set at, 0\n"                                                                \
		".irp r, r8, r9, r10, r12, r13, r14, rdx\n"                                   \
		"xor %%\\r, at(%[words]); .set at, at + 8\n"                                  \
		".endr\n"                                                                     \
		".irp n, 1, 2, 8, 15, 16\n"                                                   \
		"mov -8 * \\n(%%rsp), %%rcx; xor %%r8, %%rcx; or %%rcx, (%[words])\n"         \
		".endr\n"                                                                     \
		"or %%rax, (%[words])\n"                                                      \
		"pushf; pop %%rcx; not %%ecx; and $0x400, %%ecx; or %%rcx, (%[words]); cld\n" \
		"mov %[features], %%eax; xor %%edx, %%edx\n"                                  \
		"xsave64 4096(%[before]); xrstor64 8192(%[before])"                           \
		:                                                                             \
		: [before] "b"(state), [words] "r"(words), [features] "i"(VECTOR_FEATURES),   \
		  "D"(&nap), "S"(0L)                                                          \
		: "rax", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "memory")

static FRAME void hold_registers(int sleeps)
{
	/* What is loaded, what is found, and the compiler's own. */
	static __thread uint8_t state[3][4096] __attribute__((aligned(64)));
	uint64_t words[7];
	scramble((uint8_t *)words, sizeof(words));
	memset(state, 0, sizeof(state));
	uint32_t features;
	__asm__ volatile("xgetbv" : "=a"(features) : "c"(0) : "edx");
	features &= VECTOR_FEATURES;
	__asm__ volatile("xsave64 %0" : "+m"(state[2]) : "a"(features), "d"(0));
	memcpy(state[0], state[2], 512);
	memcpy(state[0] + 512, &features, sizeof(features));
	/* The rounding modes of x87 and SSE. */
	state[0][1] |= 0x0c;
	state[0][25] |= 0x60;
	scramble(state[0] + 160, 256);
	for (unsigned feature = 2, size, offset, unused; feature < 8; feature++)
		if (features >> feature & 1) {
			__cpuid_count(0xd, feature, size, offset, unused, unused);
			scramble(state[0] + offset, size);
		}
	if (sleeps)
		HOLD("mov $35, %%eax; syscall");
	else
		HOLD("mov $3000000, %%eax; 1: dec %%eax; jnz 1b");
	CHECK(memcmp(words, (uint64_t[7]){ 0 }, sizeof(words)) == 0);
	CHECK(state[0][1] == state[1][1] && state[0][25] == state[1][25]);
	CHECK(memcmp(state[0] + 160, state[1] + 160, 256) == 0);
	CHECK(memcmp(state[0] + 576, state[1] + 576, 4096 - 576) == 0);
}

static void spin_with_registers(void)
{
	hold_registers(0);
}

static void sleep_with_registers(void)
{
	hold_registers(1);
}

/* Other code may run on the thread only if the sequence is aborted. */
static FRAME void run_sequence(void)
{
	struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
	int was_overtaken = 0;
	CHECK(__rseq_size);
	__asm__ volatile(
		".pushsection .data; .balign 32; 0: .quad 0, 1f, 3f - 1f, 4f; .popsection\n"
		"lea 0b(%%rip), %%rax; mov %%rax, %[current]\n"
		"1: movl $0, %[borrowed]; mov $300000, %%eax\n"
		"2: dec %%eax; jnz 2b\n"
		"mov %[borrowed], %[overtaken]\n"
		"3: jmp 4f; .byte 0x0f, 0xb9, 0x3d; .long %c[signature]; 4:"
		: [current] "=m"(area->rseq_cs), [borrowed] "+m"(was_borrowed),
		  [overtaken] "+r"(was_overtaken)
		: [signature] "i"(RSEQ_SIG)
		: "rax");
	CHECK(!was_overtaken);
	burn(20 * MICROSECOND);
}

static void allocate(void)
{
	static __thread struct {
		uint8_t *bytes;
		size_t size;
	} blocks[64];
	for (int i = 0; i < 2000; i++) {
		__typeof__(*blocks) *block = &blocks[rand_r(&seed) % 64];
		for (size_t at = 0; at < block->size; at += 61)
			CHECK(block->bytes[at] == (uint8_t)block->size);
		free(block->bytes);
		block->size = 1 + rand_r(&seed) % 3000;
		CHECK(block->bytes = memset(malloc(block->size), (int)block->size, block->size));
	}
}

static void load(void)
{
	void *library = dlopen("libm.so.6", RTLD_NOW);
	double (*root)(double) = library ? dlsym(library, "cbrt") : NULL;
	CHECK(root && root(8) == 2 && dlclose(library) == 0);
	CHECK(!dlopen("/no/such/library.so", RTLD_NOW));
	burn(300 * MICROSECOND);
	const char *text = dlerror();
	burn(300 * MICROSECOND);
	CHECK(text && strstr(text, "/no/such/library.so") && !dlerror());
	errno = ENOTTY;
}

static void on_signal(int number)
{
	burn(100 * MICROSECOND);
	signals_seen++;
}

static void take_signals(void)
{
	int before = signals_seen;
	timer_t timer;
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1 };
	event._sigev_un._tid = gettid();
	CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
	timer_settime(timer, 0, &(struct itimerspec){ .it_value = { 0, 3 * MILLISECOND } }, NULL);
	sigset_t none;
	sigemptyset(&none);
	CHECK(sigsuspend(&none) == -1 && errno == EINTR && signals_seen == before + 1);
	timer_delete(timer);
	errno = ENOTTY;
}

static void make_child(void)
{
	int status;
	pid_t child = fork();
	if (child == 0)
		_exit(malloc(100) ? 7 : 1);
	CHECK(waitpid(child, &status, 0) == child && status == 7 << 8);
	burn(MILLISECOND);
}

static void nap_in_poll(void)
{
	CHECK(poll(NULL, 0, NAP / MILLISECOND) == 0);
}

static void nap_in_select(void)
{
	CHECK(pselect(0, NULL, NULL, NULL, &nap, NULL) == 0);
}

static void nap_in_epoll(void)
{
	int set = epoll_create1(0);
	CHECK(epoll_wait(set, &(struct epoll_event){ 0 }, 1, NAP / MILLISECOND) == 0);
	close(set);
}

static void nap_in_semaphore(void)
{
	sem_t never;
	sem_init(&never, 0, 0);
	int64_t end = clock_now(CLOCK_MONOTONIC) + NAP;
	CHECK(sem_clockwait(&never, CLOCK_MONOTONIC,
			    &(struct timespec){ end / SECOND, end % SECOND }) == -1 &&
	      errno == ETIMEDOUT);
	errno = ENOTTY;
}

static void nap_in_read(void)
{
	uint64_t count;
	int timer = timerfd_create(CLOCK_MONOTONIC, 0);
	timerfd_settime(timer, 0, &(struct itimerspec){ .it_value = nap }, NULL);
	CHECK(read(timer, &count, sizeof(count)) == sizeof(count) && count == 1);
	close(timer);
}

static const struct work {
	const char *name;
	void (*round)(void);
	int64_t shortest;
} works[] = {
	{ "registers", spin_with_registers, 0 },
	{ "rseq", run_sequence, 0 },
	{ "allocate", allocate, 0 },
	{ "dlopen", load, 0 },
	{ "signals", take_signals, 0 },
	{ "fork", make_child, 0 },
	{ "nanosleep", sleep_with_registers, NAP },
	{ "poll", nap_in_poll, NAP },
	{ "select", nap_in_select, NAP },
	{ "epoll", nap_in_epoll, NAP },
	{ "semaphore", nap_in_semaphore, NAP },
	{ "read", nap_in_read, NAP },
};

static struct worker {
	const struct work *work;
	_Atomic long rounds;
} workers[64];
static int worker_count;

static FRAME void *repeat(void *data)
{
	struct worker *worker = data;
	seed = gettid();
	sigset_t mask = { 0 }, found = { 0 };
	sigaddset(&mask, SIGUSR1);
	sigaddset(&mask, SIGRTMIN + seed % 20);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	stack_t spare = { .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 }, present;
	CHECK(sigaltstack(&spare, NULL) == 0);
	for (errno = ENOTTY;; worker->rounds++) {
		int64_t start = clock_now(CLOCK_MONOTONIC);
		worker->work->round();
		CHECK(*(volatile int *)&errno == ENOTTY);
		CHECK(clock_now(CLOCK_MONOTONIC) - start >= worker->work->shortest);
		CHECK(pthread_sigmask(0, NULL, &found) == 0 && memcmp(&found, &mask, 8) == 0);
		CHECK(sigaltstack(NULL, &present) == 0 && present.ss_sp == spare.ss_sp);
	}
}

static void await_rounds(long more)
{
	long goals[64];
	for (int i = 0; i < worker_count; i++)
		goals[i] = workers[i].rounds + more;
	for (int i = 0; i < worker_count; i++)
		while (workers[i].rounds < goals[i])
			usleep(1000);
}

static void *supervise(void *unused)
{
	await_rounds(1);
	await_cue("ready");
	await_rounds(2);
	dprintf(1, "correct\n");
	_exit(0);
}

int main(int argc, char **argv)
{
	signal(SIGUSR1, on_signal);
	worker_count = argc - 1;
	pthread_t thread;
	for (int i = 0; i < worker_count; i++) {
		for (size_t w = 0; w < sizeof(works) / sizeof(*works); w++)
			if (strcmp(works[w].name, argv[i + 1]) == 0)
				workers[i].work = &works[w];
		CHECK(i == 0 || pthread_create(&thread, NULL, repeat, &workers[i]) == 0);
	}
	/* Too small to be borrowed, so that a worker is. */
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 48 << 10);
	CHECK(pthread_create(&thread, &small, supervise, NULL) == 0);
	repeat(&workers[0]);
}
