/* parked [THREADS]: three threads, or that many, wait in a signal handler. After a line of input,
 * the main thread has the vdso write to address 8. */
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

static void handle(int number)
{
	for (;;)
		pause();
}

FRAME static void *wait(void *unused)
{
	raise(SIGUSR1);
	return NULL;
}

FRAME static void fail(void)
{
	struct timespec *volatile nowhere = (struct timespec *)8;
	clock_gettime(CLOCK_MONOTONIC_COARSE, nowhere);
	__asm__ volatile("");
}

int main(int argc, char **argv)
{
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 64 << 10);
	signal(SIGUSR1, handle);
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 3; left; left--)
		pthread_create(&(pthread_t){ 0 }, &small, wait, NULL);
	await_cue("ready");
	fail();
	return 0;
}
