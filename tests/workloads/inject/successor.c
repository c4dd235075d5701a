/* successor: computes until there is a file "cue", and then runs itself again with the same stack.
 * A child keeps the first run's memory alive. The second ends once there is a file "end". */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

static char keeper_stack[64 << 10];

static int keep_memory(void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pause();
}

int main(int argc, char **argv)
{
	const char *awaited = access("cue", F_OK) ? "cue" : "end";
	clone(keep_memory, keeper_stack + sizeof(keeper_stack), CLONE_VM | SIGCHLD, NULL);
	dprintf(1, "ready for %s\n", awaited);
	while (access(awaited, F_OK))
		for (volatile int i = 0; i < 1000000; i++)
			;
	return *awaited == 'c' ? execv(argv[0], argv) : 0;
}
