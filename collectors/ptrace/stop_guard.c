/* The two share one word, and the helper polls profd's state while that says a thread is held. */
#include "collectors/ptrace/stop_guard.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/helper_process.h"
#include "base/signal_set.h"
#include "stacks/target/procfs.h"

#define POLL_INTERVAL_MS 20

enum hold { HOLDS_NONE, HOLDS_SOME, WAS_CONTINUED };

/* Shared with the helper. */
struct stop_guard {
	_Atomic int hold;
	pid_t helper;
	int socket;
};

static G_NORETURN void run_helper(struct stop_guard *guard, pid_t profd, pid_t tracer)
{
	while (poll(&(struct pollfd){ HELPER_SOCKET, POLLIN, 0 }, 1, POLL_INTERVAL_MS) <= 0) {
		int hold = guard->hold;
		struct task_status status;
		if (hold != HOLDS_NONE && procfs_status(profd, tracer, &status) &&
		    status.state == 'T' &&
		    atomic_compare_exchange_strong(&guard->hold, &hold, WAS_CONTINUED))
			tgkill(profd, tracer, SIGCONT);
	}
	_exit(0);
}

struct stop_guard *stop_guard_new(void)
{
	struct stop_guard *guard = mmap(NULL, sizeof(*guard), PROT_READ | PROT_WRITE,
					MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (guard == MAP_FAILED)
		g_error("cannot share a page: %s", g_strerror(errno));
	sigset_t set = signal_set_of(SIGCONT);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	pid_t profd = getpid(), tracer = gettid();
	g_autoptr(GError) error = NULL;
	int socket;
	pid_t helper = helper_process_fork("stop-guard", &socket, &error);
	if (helper < 0)
		g_error("%s", error->message);
	if (helper == 0)
		run_helper(guard, profd, tracer);
	/* Out of reach of a stop of the whole job, and rid of one that has already come. */
	setpgid(helper, helper);
	kill(helper, SIGCONT);
	guard->helper = helper;
	guard->socket = socket;
	return guard;
}

void stop_guard_free(struct stop_guard *guard)
{
	helper_process_end(guard->helper, guard->socket);
	stop_guard_end_hold(guard);
	munmap(guard, sizeof(*guard));
}

bool stop_guard_begin_hold(struct stop_guard *guard)
{
	int hold = HOLDS_NONE;
	return atomic_compare_exchange_strong(&guard->hold, &hold, HOLDS_SOME) ||
	       hold == HOLDS_SOME;
}

void stop_guard_end_hold(struct stop_guard *guard)
{
	if (atomic_exchange(&guard->hold, HOLDS_NONE) != WAS_CONTINUED)
		return;
	/* The helper's signal is this thread's own, and comes first. Any other is the user's. */
	sigset_t set = signal_set_of(SIGCONT), pending;
	siginfo_t info;
	if (sigtimedwait(&set, &info, &(struct timespec){ 0 }) == SIGCONT &&
	    info.si_pid == guard->helper && sigpending(&pending) == 0 &&
	    !sigismember(&pending, SIGCONT))
		raise(SIGSTOP);
}
