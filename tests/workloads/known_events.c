/* known_events WHAT COUNT [thread|child|steps|brief|cued]: makes COUNT events, of which first() has
 * 70%, second() 20% and third() 10%. WHAT is faults, writes, sleeps, calls or marks.
 *
 *   thread, child  in a new one, after a cue if WHAT is calls or marks
 *   steps          in a loop of ten, and not in three long phases
 *   brief          in one child after another, each with twenty
 *   cued           after a cue, and it exits after another */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "usdt.h"
#include "workload.h"

#define WRITE_SIZE 100
#define PAGES 256
#define BRIEF_COUNT 20

USDT_SEMAPHORE(mark_semaphore);

static const char *what, *how;
static void (*event)(void);
static long count;
static int output;
static volatile char *pages;

static FRAME void fault(void)
{
	static long next;
	pages[next++ * getpagesize()] = 1;
	if (next == PAGES) {
		madvise((void *)pages, PAGES * getpagesize(), MADV_DONTNEED);
		next = 0;
	}
}

static FRAME void write_some(void)
{
	static const char bytes[WRITE_SIZE];
	if (pwrite(output, bytes, sizeof(bytes), 0) != sizeof(bytes))
		abort();
}

static FRAME void sleep_some(void)
{
	clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){ 0, MILLISECOND }, NULL);
}

static FRAME void probed(void)
{
	__asm__ volatile("nop");
}

/* Two sites of one probe, which run only while it is enabled. */
static FRAME void mark(void)
{
	static int turn;
	if (!mark_semaphore)
		return;
	if (turn++ % 2)
		USDT(known, passed__mark, mark_semaphore);
	else
		USDT(known, passed__mark, (mark_semaphore));
}

#define PHASE(name)                    \
	static FRAME void name(long n) \
	{                              \
		while (n--)            \
			event();       \
	}
PHASE(first)
PHASE(second)
PHASE(third)

static FRAME void *work(void *is_new)
{
	if (is_new && (event == probed || event == mark))
		await_cue("begun");
	long step = strcmp(how, "steps") == 0 ? 10 : count;
	for (long done = 0; done < count; done += step) {
		first(step * 7 / 10);
		second(step * 2 / 10);
		third(step / 10);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	what = argv[1];
	count = atol(argv[2]);
	how = argc > 3 ? argv[3] : "";
	event = !strcmp(what, "faults")	  ? fault
		: !strcmp(what, "writes") ? write_some
		: !strcmp(what, "sleeps") ? sleep_some
		: !strcmp(what, "calls")  ? probed
					  : mark;
	pages = mmap(NULL, PAGES * getpagesize(), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise((void *)pages, PAGES * getpagesize(), MADV_NOHUGEPAGE);
	output = open("written.dat", O_WRONLY | O_CREAT, 0600);

	pthread_t thread;
	if (!strcmp(how, "cued")) {
		printf("probed %p semaphore %p\n", probed, &mark_semaphore);
		await_cue("ready");
		work(NULL);
		await_cue("done");
	} else if (!strcmp(how, "thread")) {
		pthread_create(&thread, NULL, work, &thread);
		pthread_join(thread, NULL);
	} else if (!strcmp(how, "child")) {
		if (fork() == 0)
			work(&thread);
		else
			wait(NULL);
	} else if (!strcmp(how, "brief")) {
		for (long left = count; left > 0 && (count = BRIEF_COUNT); left -= BRIEF_COUNT) {
			if (fork() == 0)
				_exit(work(NULL) != NULL);
			wait(NULL);
		}
	} else {
		work(NULL);
	}
	return 0;
}
