/* timeouts MILLISECONDS MICROSECONDS: a thread for each kind of call computes for MICROSECONDS and
 * then waits in that call for MILLISECONDS, until a cue. Then it prints a line for each: the call,
 * its waits, and how many were interrupted, early, late, or woken up on the way. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "tests/workloads/run_delay.h"

static int milliseconds, epoll;
static int64_t work;
static atomic_bool is_over;

static struct timespec timeout(void)
{
	return (struct timespec){ milliseconds / 1000, milliseconds % 1000 * MILLISECOND };
}

FRAME static int in_epoll_wait(void)
{
	return epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, milliseconds);
}

FRAME static int in_poll(void)
{
	return poll(NULL, 0, milliseconds);
}

FRAME static int in_nanosleep(void)
{
	struct timespec length = timeout();
	return nanosleep(&length, NULL);
}

FRAME static int in_sigtimedwait(void)
{
	sigset_t none;
	sigemptyset(&none);
	struct timespec length = timeout();
	return sigtimedwait(&none, NULL, &length);
}

static struct waiter {
	const char *name;
	int (*wait)(void);
	pthread_t thread;
	long waits, interrupted, early, late, woken;
} waiters[] = {
	{ .name = "epoll_wait", .wait = in_epoll_wait },
	{ .name = "poll", .wait = in_poll },
	{ .name = "nanosleep", .wait = in_nanosleep },
	{ .name = "sigtimedwait", .wait = in_sigtimedwait },
};
#define WAITERS_END (waiters + sizeof(waiters) / sizeof(*waiters))

static struct rusage thread_usage(void)
{
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage);
	return usage;
}

/* A page fault can block too, on the disk or on another thread's mmap(). */
static bool was_woken(struct rusage before, struct rusage after)
{
	return after.ru_nvcsw > before.ru_nvcsw + 1 &&
	       after.ru_minflt + after.ru_majflt == before.ru_minflt + before.ru_majflt;
}

FRAME static void *alternate(void *data)
{
	struct waiter *waiter = data;
	pthread_setname_np(pthread_self(), waiter->name);
	do {
		burn(work);
		int64_t delay = run_delay(), start = clock_now(CLOCK_MONOTONIC);
		struct rusage before = thread_usage();
		waiter->interrupted += waiter->wait() < 0 && errno == EINTR;
		waiter->woken += was_woken(before, thread_usage());
		int64_t took = clock_now(CLOCK_MONOTONIC) - start;
		waiter->early += took < milliseconds * MILLISECOND;
		waiter->late += took - (run_delay() - delay) > milliseconds * MILLISECOND * 3 / 2;
		waiter->waits++;
	} while (!is_over);
	return NULL;
}

int main(int argc, char **argv)
{
	milliseconds = atoi(argv[1]);
	work = atoi(argv[2]) * MICROSECOND;
	epoll = epoll_create1(0);
	for (struct waiter *waiter = waiters; waiter < WAITERS_END; waiter++)
		pthread_create(&waiter->thread, NULL, alternate, waiter);
	await_cue("ready");
	is_over = true;
	for (struct waiter *waiter = waiters; waiter < WAITERS_END; waiter++) {
		pthread_join(waiter->thread, NULL);
		printf("%s %ld %ld %ld %ld %ld\n", waiter->name, waiter->waits, waiter->interrupted,
		       waiter->early, waiter->late, waiter->woken);
	}
	return 0;
}
