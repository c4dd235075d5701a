/* unread_page WAY: computes while a pointer leads to a page that stands for a device's registers,
 * and prints how many KiB of that page were read meanwhile, by the CPU's own mark.
 *   thread_local: the pointer is the last thread-local word, where Go keeps its g.
 *   signal_stack: the same, with a signal stack of Go's size beside the page.
 *   record: it lies in a record in the heap that starts like a g.
 *   coroutine FILE: no pointer leads there, but the page, which is FILE's, lies just above the
 *   stack of a coroutine that waits and computes.
 *   gap FILE: the same with an untouched page in between, which ends the copies that any perf
 *   recording on the machine makes of every running thread.
 *   thread FILE: that in a thread, whose own small stack lies just above that page. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define PAGE 4096
#define SIGNAL_STACK (32 << 10)
#define COROUTINE_STACK (64 << 10)
#define THREAD_STACK (64 << 10)

static size_t gap;
static _Thread_local void *volatile last_word;

static char *map(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void clear_mark(char *page)
{
	*page = 1;
	FILE *marks = fopen("/proc/self/clear_refs", "w");
	if (!marks || fputs("1", marks) < 0 || fclose(marks))
		abort();
	/* A read that the TLB serves would set no mark. */
	mprotect(page, PAGE, PROT_READ);
}

static int read_mark(const char *page)
{
	FILE *maps = fopen("/proc/self/smaps", "r");
	bool is_its = false;
	for (char line[4096]; maps && fgets(line, sizeof(line), maps);) {
		is_its |= strtoull(line, NULL, 16) == (uintptr_t)page;
		if (is_its && !strncmp(line, "Referenced:", strlen("Referenced:")))
			return atoi(line + strlen("Referenced:"));
	}
	abort();
}

FRAME static void work(void)
{
	char room[3 * PAGE];
	memset(room, 1, sizeof(room));
	__asm__ volatile("" : : "r"(room) : "memory");
	await_cue("ready");
	burn(100 * MILLISECOND);
	await_cue("done");
}

static void *run_coroutine(void *stack)
{
	static ucontext_t here, there;
	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = COROUTINE_STACK - gap };
	there.uc_link = &here;
	makecontext(&there, work, 0);
	swapcontext(&here, &there);
	return NULL;
}

static int run_below(const char *path, bool in_thread)
{
	char *stack = mmap(NULL, COROUTINE_STACK + PAGE + THREAD_STACK, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *page = mmap(stack + COROUTINE_STACK, PAGE, PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_FIXED, open(path, O_RDWR), 0);
	clear_mark(page);
	if (in_thread) {
		pthread_t thread;
		pthread_attr_t settings;
		pthread_attr_init(&settings);
		pthread_attr_setstack(&settings, page + PAGE, THREAD_STACK);
		pthread_create(&thread, &settings, run_coroutine, stack);
		pthread_join(thread, NULL);
	} else {
		run_coroutine(stack);
	}
	return printf("%d\n", read_mark(page)) < 0;
}

int main(int argc, char **argv)
{
	bool in_thread = !strcmp(argv[1], "thread");
	gap = in_thread || !strcmp(argv[1], "gap") ? PAGE : 0;
	if (gap || !strcmp(argv[1], "coroutine"))
		return run_below(argv[2], in_thread);
	char *page = map(PAGE);
	void *volatile *volatile record = calloc(32, sizeof(void *));
	if (!strcmp(argv[1], "signal_stack"))
		sigaltstack(&(stack_t){ .ss_sp = map(SIGNAL_STACK), .ss_size = SIGNAL_STACK },
			    NULL);
	if (!strcmp(argv[1], "record")) {
		record[0] = (char *)record;
		record[1] = (char *)record + PAGE;
		record[6] = page;
	} else {
		last_word = page;
	}
	clear_mark(page);
	await_cue("ready");
	burn(50 * MILLISECOND);
	printf("%d\n", read_mark(page));
	return 0;
}
