/* fork(), with a socket between the two. */
#include "base/helper_process.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/failure.h"

static void become_helper(const char *name, int socket, size_t arguments_size)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	dup2(socket, HELPER_SOCKET);
	closefrom(HELPER_SOCKET + 1);
	prctl(PR_SET_NAME, name);
	memset(program_invocation_name, 0, arguments_size);
	g_strlcpy(program_invocation_name, name, arguments_size);
}

pid_t helper_process_fork(const char *name, int *socket, GError **error)
{
	size_t arguments_size = 0;
	g_autofree char *arguments = NULL;
	g_file_get_contents("/proc/self/cmdline", &arguments, &arguments_size, NULL);
	int ends[2] = { -1, -1 };
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
	if (pid == 0) {
		become_helper(name, ends[1], arguments_size);
		return 0;
	}
	if (pid < 0) {
		collector_set_error(error,
				    "cannot start a process: %s.\n"
				    "Raise `ulimit -u`, or the cgroup's limit on tasks.",
				    g_strerror(errno));
		close(ends[0]);
	}
	close(ends[1]);
	*socket = pid < 0 ? -1 : ends[0];
	return pid;
}

void helper_process_end(pid_t pid, int socket)
{
	/* It may be stopped; or it has been reaped, and its pid is another's. */
	if (waitpid(pid, NULL, WNOHANG) == 0) {
		kill(pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	}
	close(socket);
}
