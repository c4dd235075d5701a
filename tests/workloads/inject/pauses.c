/* pauses: computes, and at SIGUSR1 prints the longest time in seconds for which it was kept from
 * that since the last one. */
#include <signal.h>

#include "tests/workloads/workload.h"

static volatile sig_atomic_t is_asked;

static void on_signal(int number)
{
	is_asked = 1;
}

int main(void)
{
	signal(SIGUSR1, on_signal);
	puts("ready");
	fflush(stdout);
	for (int64_t last = clock_now(CLOCK_MONOTONIC), longest = 0;;) {
		int64_t now = clock_now(CLOCK_MONOTONIC);
		longest = now - last > longest ? now - last : longest;
		last = now;
		if (is_asked) {
			printf("%g\n", (double)longest / SECOND);
			fflush(stdout);
			is_asked = longest = 0;
		}
	}
}
