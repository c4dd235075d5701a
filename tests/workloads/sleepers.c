/* sleepers COUNT [pipes]: that many threads sleep, or each read a pipe of its own, while the main
 * thread computes.
 * SIGUSR1 makes it print how many rounds of work it has done, and the time. */
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define STACK_BYTES 65536

static volatile sig_atomic_t asked;

FRAME static void *sleeper(void *unused)
{
	for (;;)
		sleep(3600);
	return NULL;
}

FRAME static void *reader(void *unused)
{
	int ends[2];
	if (pipe(ends))
		abort();
	for (char byte; read(ends[0], &byte, 1);)
		;
	return NULL;
}

static void on_question(int number)
{
	asked = 1;
}

FRAME static void busy(void)
{
	for (uint64_t rounds = 0;; rounds++) {
		uint64_t x = rounds;
		for (int i = 0; i < 1000; i++)
			__asm__ volatile("imul %0, %0" : "+r"(x));
		if (asked) {
			asked = 0;
			printf("%" PRIu64 " %" PRId64 "\n", rounds, clock_now(CLOCK_MONOTONIC));
			fflush(stdout);
		}
	}
}

int main(int argc, char **argv)
{
	struct rlimit files;
	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	for (int left = atoi(argv[1]); left > 0; left--) {
		pthread_t thread;
		if (pthread_create(&thread, &attributes, argc > 2 ? reader : sleeper, NULL))
			return 1;
	}
	signal(SIGUSR1, on_question);
	fputs("ready\n", stderr);
	busy();
}
