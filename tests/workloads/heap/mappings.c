/* Maps memory by itself. The first argument chooses a scene. Each function says how many MiB it
 * allocates, and how many of those stay. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define MIB ((size_t)1 << 20)
#define WRITABLE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define THREADS 4
#define ROUNDS 300
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d\n", __LINE__), abort()))

static void *volatile last;

/* Macros, since even an inlined function would be the site. */
#define MAP_AT(start, size, protection, flags) checked(mmap(start, size, protection, flags, -1, 0))
#define MAP(mebibytes) MAP_AT(NULL, (mebibytes)*MIB, WRITABLE, ANONYMOUS)
#define RESERVE(mebibytes) MAP_AT(NULL, (mebibytes)*MIB, PROT_NONE, ANONYMOUS | MAP_NORESERVE)

static char *checked(void *mapped)
{
	CHECK(mapped != MAP_FAILED);
	return mapped;
}

static void map_file(void *start, size_t mebibytes, int flags)
{
	int fd = open("/proc/self/exe", O_RDONLY);
	CHECK((last = mmap(start, mebibytes * MIB, WRITABLE, MAP_PRIVATE | flags, fd, 0)) !=
	      MAP_FAILED);
}

/* 48, 48 */
FRAME static void forgets(void)
{
	last = MAP(40);
	last = mmap64(NULL, 5 * MIB, WRITABLE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	last = (void *)syscall(SYS_mmap, NULL, 3 * MIB, WRITABLE, ANONYMOUS, -1, 0);
}

/* 9, 0 */
FRAME static void unmaps(void)
{
	munmap(MAP(4), 4 * MIB - 1);
	syscall(SYS_munmap, MAP(5), 5 * MIB);
}

/* 16, 9 */
FRAME static void trims(void)
{
	char *start = MAP(16);
	munmap(start, MIB);
	munmap(start + 14 * MIB, 2 * MIB);
	munmap(start + 5 * MIB, 4 * MIB);
}

/* 12, 5 */
FRAME static void unmaps_across(void)
{
	char *start = RESERVE(12);
	for (int i = 0; i < 3; i++)
		MAP_AT(start + 4 * MIB * i, 4 * MIB, WRITABLE, ANONYMOUS | MAP_FIXED);
	munmap(start + 2 * MIB, 7 * MIB);
}

/* 10, 4 */
FRAME static char *is_overlaid(void)
{
	return MAP(10);
}

/* 3, 3 */
FRAME static void overlays(char *start)
{
	MAP_AT(start + MIB, 3 * MIB, WRITABLE, ANONYMOUS | MAP_FIXED);
	MAP_AT(start + 5 * MIB, 2 * MIB, PROT_NONE, ANONYMOUS | MAP_FIXED);
	map_file(start + 8 * MIB, 1, MAP_FIXED);
}

/* 6, 6 */
FRAME static void survives_failures(void)
{
	char *start = MAP(6);
	CHECK(munmap(start + 1, MIB) == -1 && errno == EINVAL);
	CHECK(munmap(start, -MIB) == -1 && errno == EINVAL);
	CHECK(mremap(start, MIB, 2 * MIB, 0) == MAP_FAILED && errno == ENOMEM);
	CHECK(mprotect(start + 1, MIB, PROT_NONE) == -1 && errno == EINVAL);
	CHECK(mmap(start, MIB, WRITABLE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED &&
	      errno == EEXIST);
	CHECK(mmap(start, MIB, WRITABLE, MAP_PRIVATE | MAP_FIXED, -1, 0) == MAP_FAILED &&
	      errno == EBADF);
}

/* 0, 0 */
FRAME static void takes_no_memory(void)
{
	last = RESERVE(4096);
	last = MAP_AT(NULL, 7 * MIB, PROT_READ, ANONYMOUS);
	map_file(NULL, 7, 0);
	mprotect(last, 7 * MIB, PROT_NONE);
	mprotect(last, 7 * MIB, WRITABLE);
	last = mremap(last, 7 * MIB, 9 * MIB, MREMAP_MAYMOVE);
	last = mremap(RESERVE(2), 2 * MIB, 9 * MIB, MREMAP_MAYMOVE);
}

/* 14, 11 */
FRAME static void commits(void)
{
	char *start = RESERVE(1024);
	mprotect(start, 8 * MIB, WRITABLE);
	mprotect(start, 12 * MIB, WRITABLE);
	mprotect(start, 12 * MIB, PROT_READ | PROT_EXEC);
	mprotect(start, 12 * MIB, WRITABLE);
	mprotect(start + 4 * MIB, 3 * MIB, PROT_NONE);
	MAP_AT(start + 100 * MIB, 2 * MIB, WRITABLE, ANONYMOUS | MAP_FIXED);
}

/* 4 each time; of 20 in all, 4 stay. */
FRAME static char *is_remapped(void)
{
	return MAP(4);
}

/* 13, 13 */
FRAME static void grows(void)
{
	last = mremap(is_remapped(), 4 * MIB, 13 * MIB, MREMAP_MAYMOVE);
}

/* 2, 2 */
FRAME static void shrinks(void)
{
	last = mremap(is_remapped(), 4 * MIB, 2 * MIB, 0);
}

/* 8, 8 */
FRAME static void moves(void)
{
	char *from = is_remapped(), *onto = is_remapped();
	CHECK(mremap(from, 4 * MIB, 4 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED, onto) == onto);
	CHECK(mremap(is_remapped(), 4 * MIB, 4 * MIB, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL) !=
	      MAP_FAILED);
}

/* 3, 3 */
FRAME static void mirrors(void)
{
	char *start = MAP_AT(NULL, 3 * MIB, WRITABLE, MAP_SHARED | MAP_ANONYMOUS);
	CHECK(mremap(start, 0, 3 * MIB, MREMAP_MAYMOVE) != MAP_FAILED);
}

/* 11, 7 */
FRAME static void moves_the_break(void)
{
	char *start = sbrk(8 * MIB);
	sbrk(-3 * MIB);
	CHECK(brk(start + 8 * MIB) == 0 && brk(start + 7 * MIB) == 0);
}

/* 5, 5, and not mapped by the program. */
FRAME static void uses_malloc(void)
{
	last = malloc(5 * MIB);
}

static void kinds(void)
{
	errno = EDOM;
	forgets();
	unmaps();
	trims();
	unmaps_across();
	commits();
	grows();
	shrinks();
	moves();
	mirrors();
	moves_the_break();
	CHECK(errno == EDOM);
	overlays(is_overlaid());
	survives_failures();
	takes_no_memory();
	uses_malloc();
}

FRAME static void is_sparse(void)
{
	last = MAP_AT(NULL, MIB << 16, WRITABLE, ANONYMOUS | MAP_NORESERVE);
	last = MAP_AT(NULL, 24 * MIB, WRITABLE, ANONYMOUS | MAP_NORESERVE);
}

/* 4,000 mappings of 16 KiB, of which every fourth stays. */
FRAME static void maps_small(void)
{
	for (int i = 0; i < 4000; i++) {
		char *start = MAP_AT(NULL, 16 << 10, WRITABLE, ANONYMOUS);
		if (i % 4)
			munmap(start, 16 << 10);
	}
}

/* 7, 7, from a page that is seldom sampled. */
FRAME static void grows_from_a_page(void)
{
	last = mremap(MAP_AT(NULL, 1, WRITABLE, ANONYMOUS), 1, 7 * MIB, MREMAP_MAYMOVE);
}

FRAME static void comes_and_goes(void)
{
	munmap(MAP(2), 2 * MIB);
	munmap(mremap(MAP(2), 2 * MIB, 16 * MIB, MREMAP_MAYMOVE), 16 * MIB);
}

FRAME static void keeps(bool by_number)
{
	last = by_number ? (void *)syscall(SYS_mmap, NULL, 2 * MIB - 1, WRITABLE, ANONYMOUS, -1, 0)
			 : MAP(2);
}

/* What one thread gives up, another is given at once. */
static void *race(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		comes_and_goes();
		keeps(false);
	}
	return NULL;
}

static void in_threads(void *(*routine)(void *))
{
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, routine, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static volatile sig_atomic_t signal_count;

static void on_signal(int number)
{
	if (signal_count < 50) {
		keeps(signal_count++ % 2);
	}
}

static void interrupted(void)
{
	signal(SIGALRM, on_signal);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	while (signal_count < 50)
		comes_and_goes();
}

#ifdef NEW
void *allocate(size_t size) __asm__("_Znwm");
#else
#define allocate malloc
#endif

/* 24, 24 */
FRAME static void *allocates_blocks(void *unused)
{
	for (int i = 0; i < 3; i++)
		last = allocate(2 * MIB);
	return NULL;
}

/* 15, 15 */
FRAME static void uses_earlier(char *reserved, char *mapped)
{
	mprotect(reserved, 6 * MIB, WRITABLE);
	mprotect(mapped, 4 * MIB, WRITABLE);
	last = mremap(mapped, 4 * MIB, 9 * MIB, MREMAP_MAYMOVE);
}

static void later(bool forks)
{
	char *reserved = RESERVE(64), *mapped = is_remapped();
	if (forks && fork()) {
		wait(NULL);
		return;
	}
	await_cue("ready");
	uses_earlier(reserved, mapped);
}

static void forks_and_changes(void)
{
	char *reserved = RESERVE(64), *mapped = is_remapped();
	await_cue("ready");
	if (fork()) {
		wait(NULL);
		return;
	}
	uses_earlier(reserved, mapped);
	await_cue("changed");
}

static void commits_for_ever(void)
{
	char *reserved = RESERVE(1);
	puts("ready");
	fflush(stdout);
	for (;; usleep(10000)) {
		mprotect(reserved, MIB, WRITABLE);
		mprotect(reserved, MIB, PROT_NONE);
	}
}

int main(int argc, char **argv)
{
	if (strcmp(argv[1], "kinds") == 0) {
		kinds();
	} else if (strcmp(argv[1], "sparse") == 0) {
		is_sparse();
	} else if (strcmp(argv[1], "small") == 0) {
		maps_small();
		grows_from_a_page();
	} else if (strcmp(argv[1], "race") == 0) {
		in_threads(race);
	} else if (strcmp(argv[1], "signals") == 0) {
		interrupted();
	} else if (strcmp(argv[1], "blocks") == 0) {
		in_threads(allocates_blocks);
		keeps(false);
	} else if (strcmp(argv[1], "exec") == 0) {
		forgets();
		execl(argv[0], argv[0], "sparse", NULL);
	} else if (strcmp(argv[1], "hasty") == 0) {
		forks_and_changes();
	} else if (strcmp(argv[1], "commit") == 0) {
		commits_for_ever();
	} else {
		later(strcmp(argv[1], "fork") == 0);
	}
}
