/* Forks twice, so that nobody in profd has to wait for the process. */
#include "base/detached_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void keep_only(const int *descriptors, int count)
{
	int copies[MOST_DETACHED_DESCRIPTORS];
	for (int i = 0; i < count; i++)
		if ((copies[i] = fcntl(descriptors[i], F_DUPFD, count)) < 0)
			_exit(errno);
	for (int i = 0; i < count; i++)
		dup2(copies[i], i);
	closefrom(count);
}

bool detached_start(const char *name, const int *descriptors, int count, void (*run)(void *data),
		    void *data)
{
	sigset_t all, previous;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	pid_t child = fork();
	if (child == 0) {
		setsid();
		prctl(PR_SET_NAME, name);
		keep_only(descriptors, count);
		/* Its working folder would keep a file system from being unmounted. */
		child = chdir("/") == 0 ? fork() : -1;
		if (child == 0)
			run(data);
		_exit(child < 0 ? errno : 0);
	}
	int cause = errno, status = 0;
	if (child > 0) {
		waitpid(child, &status, 0);
		cause = WEXITSTATUS(status);
	}
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	errno = cause;
	return !cause;
}
