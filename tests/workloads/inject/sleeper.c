/* sleeper CALL [restarting|ending|ignored]: waits in that call for 1,000 s, and prints how it has
 * ended. With a second word it gets a signal while a library is loaded. Build with -rdynamic. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define SECONDS 1000

static volatile int is_armed, is_loading;

/* Each library's start calls this. */
void __gmon_start__(void);
void __gmon_start__(void)
{
	is_loading = 1;
	if (is_armed && is_armed--)
		raise(SIGUSR1);
	is_loading = 0;
	/* A queued signal can wake another thread. */
	sigset_t pending;
	struct sigaction action;
	sigpending(&pending);
	sigaction(SIGUSR1, NULL, &action);
	if (action.sa_handler == SIG_IGN && sigismember(&pending, SIGUSR1))
		dprintf(1, "an ignored signal is queued\n");
}

static void on_signal(int number)
{
	dprintf(1, is_loading ? "handled in the loader\n" : "handled\n");
}

int main(int argc, char **argv)
{
	const char *call = argv[1], *handling = argc > 2 ? argv[2] : "";
	struct sigaction action = {
		.sa_handler = strcmp(handling, "ignored") == 0 ? SIG_IGN : on_signal,
		.sa_flags = strcmp(handling, "restarting") == 0 ? SA_RESTART : 0,
	};
	sigaction(SIGUSR1, &action, NULL);
	struct epoll_event event = { .events = EPOLLIN };
	int set = epoll_create1(0);
	epoll_ctl(set, EPOLL_CTL_ADD, 0, &event);
	is_armed = argc > 2;
	dprintf(1, "ready\n");
	long result = strcmp(call, "poll") == 0
			      ? poll(&(struct pollfd){ 0, POLLIN, 0 }, 1, SECONDS * 1000)
		      : strcmp(call, "epoll") == 0 ? epoll_wait(set, &event, 1, SECONDS * 1000)
		      : strcmp(call, "read") == 0
			      ? read(0, &event, 1)
			      : nanosleep(&(struct timespec){ SECONDS, 0 }, NULL);
	dprintf(1, "%s\n", result < 0 ? strerrorname_np(errno) : "woken");
	await_cue("done");
}
