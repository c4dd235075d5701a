/* Prints the number of each signal that it gets, and the value of a queued one. With an argument it
 * first makes a process group of its own. SIGCHLD and the signals of job control act as usual. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	sigset_t set;
	sigfillset(&set);
	sigdelset(&set, SIGCHLD);
	sigdelset(&set, SIGTSTP);
	sigprocmask(SIG_SETMASK, &set, NULL);
	if (argc > 1)
		setpgid(0, 0);
	setlinebuf(stdout);
	printf("%d ready\n", getpid());
	for (siginfo_t info;;)
		if (sigwaitinfo(&set, &info) > 0)
			printf("%d %d\n", info.si_signo,
			       info.si_code == SI_QUEUE ? info.si_int : 0);
}
