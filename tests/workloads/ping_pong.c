/* Two processes on one CPU pass a byte to and fro through pipes. On SIGUSR1 the first prints its
 * rounds so far, and the time. */
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "workload.h"

static volatile sig_atomic_t is_asked;

static void ask(int signal)
{
	is_asked = 1;
}

int main(void)
{
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	int there[2], back[2];
	char byte = 0;
	if (pipe(there) || pipe(back))
		return 1;
	if (fork() == 0) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			continue;
		return 0;
	}
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ask, .sa_flags = SA_RESTART }, NULL);
	setlinebuf(stdout);
	puts("ready");
	for (uint64_t rounds = 0; write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1;
	     rounds++) {
		if (is_asked) {
			is_asked = 0;
			printf("%" PRIu64 " %" PRId64 "\n", rounds, clock_now(CLOCK_MONOTONIC));
		}
	}
	return 1;
}
