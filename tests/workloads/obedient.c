/* Raises known numbers of kernel events, and changes its rights, as each line of input says.
 *
 *   work          FAULTS page faults, CALLS calls of getppid(), and MARKS hits of a USDT probe
 *   look          nothing
 *   hide          turns undumpable
 *   fork          goes on in a child, and exits with that child's status
 *   exec PATH     becomes that copy of itself
 *   thread PATH   the same from a second thread
 *   idle          starts a thread that does nothing
 *   leave         goes on in a second thread, and ends the main one
 *   crash         writes to an address that is not mapped
 *   wait          waits in epoll_wait() for the next line, and prints why that returned
 *   wait MS       the same with a timeout
 *
 * At its start and after each line it prints "state PID EUID CODE SEMAPHORE SIGNALS", where CODE is
 * the start of the C library's getppid() and SIGNALS counts SIGUSR1. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/usdt.h"
#include "tests/workloads/workload.h"

#define FAULTS 200
#define CALLS 50
#define MARKS 20

USDT_SEMAPHORE(mark_semaphore);
static volatile sig_atomic_t signals;

FRAME static void touch(volatile char *pages, size_t page_size)
{
	for (size_t i = 0; i < FAULTS; i++)
		pages[i * page_size] = 1;
}

FRAME static void call(void)
{
	for (int i = 0; i < CALLS; i++)
		getppid();
}

FRAME static void mark(void)
{
	if (mark_semaphore)
		USDT(obedient, mark, mark_semaphore);
}

FRAME static void work(void)
{
	size_t page_size = (size_t)getpagesize(), size = FAULTS * page_size;
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(pages, size, MADV_NOHUGEPAGE);
	touch(pages, page_size);
	munmap(pages, size);
	call();
	for (int i = 0; i < MARKS; i++)
		mark();
}

static void *become(void *path)
{
	execl(path, path, NULL);
	exit(1);
}

static void *idle(void *nothing)
{
	for (;;)
		pause();
}

static void go_on_in_child(void)
{
	int status;
	if (fork() != 0)
		exit(wait(&status) < 0 || status);
}

static void wait_for_line(int timeout)
{
	int set = epoll_create1(0);
	struct epoll_event event = { .events = EPOLLIN };
	epoll_ctl(set, EPOLL_CTL_ADD, STDIN_FILENO, &event);
	int count = epoll_wait(set, &event, 1, timeout);
	puts(count < 0 ? strerror(errno) : count ? "a line came" : "the time is up");
	close(set);
}

static void *serve(void *nothing);

static void obey(const char *word, char *path)
{
	pthread_t thread;
	if (!strcmp(word, "work"))
		work();
	else if (!strcmp(word, "hide"))
		prctl(PR_SET_DUMPABLE, 0);
	else if (!strcmp(word, "fork"))
		go_on_in_child();
	else if (!strcmp(word, "exec"))
		become(path);
	else if (!strcmp(word, "thread") && !pthread_create(&thread, NULL, become, path))
		pthread_join(thread, NULL);
	else if (!strcmp(word, "idle"))
		pthread_create(&thread, NULL, idle, NULL);
	else if (!strcmp(word, "wait"))
		wait_for_line(path ? (int)strtol(path, NULL, 10) : -1);
	else if (!strcmp(word, "crash"))
		*(volatile int *)sizeof(int) = 0;
	else if (!strcmp(word, "leave") && !pthread_create(&thread, NULL, serve, NULL))
		pthread_exit(NULL);
}

static void count_signal(int signal)
{
	signals++;
}

FRAME static void *serve(void *nothing)
{
	for (char line[4096];;) {
		uint64_t code;
		memcpy(&code, (const void *)getppid, sizeof(code));
		printf("state %d %d %llx %d %d\n", getpid(), geteuid(), (unsigned long long)code,
		       mark_semaphore, signals);
		fflush(stdout);
		if (!fgets(line, sizeof(line), stdin))
			exit(0);
		const char *word = strtok(line, " \n");
		obey(word ?: "", strtok(NULL, "\n"));
	}
}

int main(void)
{
	signal(SIGUSR1, count_signal);
	/* Lines for the next program must stay in the pipe. */
	setvbuf(stdin, NULL, _IONBF, 0);
	serve(NULL);
}
