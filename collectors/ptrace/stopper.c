/* PTRACE_SEIZE, PTRACE_INTERRUPT and PTRACE_DETACH, around each single stop. */
#include "collectors/ptrace/stopper.h"

#include <errno.h>
#include <glib-unix.h>
#include <poll.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/failure.h"
#include "base/signal_set.h"
#include "collectors/kernel_settings.h"
#include "collectors/ptrace/stop_guard.h"
#include "stacks/arch/stopped_thread.h"

#define PATIENCE_AT_THE_END (200 * MILLISECOND)

struct stopper {
	pid_t own_child;
	stop_handler *handler;
	void *data;
	/* Of struct thread: traced, and not yet seen to stop. */
	GPtrArray *awaited;
	struct stop_guard *guard;
	int child_signals;
	guint watch;
	struct sigaction earlier_action;
};

/* For the signal handler, which runs only inside seize(). */
static _Thread_local const struct stopper *seizing;

/* False where the thread was killed while it was held: it is still traced, and must be reaped. */
static bool detach(const siginfo_t *stop)
{
	/* Any other stop is a signal on its way to the thread, which must still get it. */
	long signal = stop->si_status >> 8 == PTRACE_EVENT_STOP ? 0 : stop->si_status;
	return ptrace(PTRACE_DETACH, stop->si_pid, 0, signal) == 0;
}

static bool release(struct stopper *stopper, struct thread *thread, const siginfo_t *stop)
{
	struct registers registers;
	if (stopped_thread_read(stop->si_pid, &registers) && stop->si_pid == thread->tid)
		stopper->handler(stopper->data, thread, &registers);
	return detach(stop);
}

/* True once the thread is no longer traced. */
static bool attend_to(struct stopper *stopper, struct thread *thread)
{
	/* Without WNOWAIT, a signal that the thread has stopped for would die with profd. */
	const int flags = WEXITED | WNOHANG | WNOWAIT | __WALL;
	siginfo_t news = { 0 };
	if (waitid(P_PID, thread->tid, &news, flags) != 0) {
		/* A thread that makes an exec takes over its process's pid. */
		pid_t pid = thread->process->pid;
		if (procfs_status_number(pid, "TracerPid", 10) != gettid() ||
		    waitid(P_PID, pid, &news, flags) != 0)
			return true;
	}
	if (!news.si_pid)
		return false;
	if (news.si_code == CLD_TRAPPED)
		return release(stopper, thread, &news);
	/* Its real parent hears of the exit only once the tracer has. */
	if (news.si_pid != stopper->own_child)
		waitid(P_PID, news.si_pid, &news, WEXITED | WNOHANG | __WALL);
	return true;
}

static void attend_to_all(struct stopper *stopper)
{
	struct signalfd_siginfo signal;
	while (read(stopper->child_signals, &signal, sizeof(signal)) > 0)
		continue;
	for (guint i = stopper->awaited->len; i-- > 0;)
		if (attend_to(stopper, stopper->awaited->pdata[i]))
			g_ptr_array_remove_index(stopper->awaited, i);
	if (!stopper->awaited->len)
		stop_guard_end_hold(stopper->guard);
}

/* For @thread, or for all where it is NULL. */
static void wait_for(struct stopper *stopper, const struct thread *thread, uint64_t patience)
{
	uint64_t deadline = clock_now() + patience;
	for (;;) {
		attend_to_all(stopper);
		uint64_t now = clock_now();
		if (now >= deadline || !stopper->awaited->len ||
		    (thread && !g_ptr_array_find(stopper->awaited, thread, NULL)))
			return;
		struct timespec left = clock_timespec(deadline - now);
		ppoll(&(struct pollfd){ .fd = stopper->child_signals, .events = POLLIN }, 1, &left,
		      NULL);
	}
}

static void reap_dead_threads(int signal)
{
	int saved_errno = errno;
	for (guint i = 0; seizing && i < seizing->awaited->len; i++) {
		const struct thread *thread = seizing->awaited->pdata[i];
		siginfo_t news = { 0 };
		if (thread->tid != thread->process->pid &&
		    waitid(P_PID, thread->tid, &news, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
		    news.si_pid && news.si_code != CLD_TRAPPED)
			waitid(P_PID, thread->tid, &news, WEXITED | WNOHANG | __WALL);
	}
	errno = saved_errno;
}

/* PTRACE_SEIZE waits for an exec in the same process, and an exec waits until the tracer has reaped
 * the threads that it killed. So they are reaped from inside that wait. Returns 0 or an errno. */
static int seize(const struct stopper *stopper, pid_t tid)
{
	sigset_t child = signal_set_of(SIGCHLD);
	seizing = stopper;
	pthread_sigmask(SIG_UNBLOCK, &child, NULL);
	int failure = ptrace(PTRACE_SEIZE, tid, 0, 0) == 0 ? 0 : errno;
	pthread_sigmask(SIG_BLOCK, &child, NULL);
	seizing = NULL;
	return failure;
}

int stopper_stop(struct stopper *stopper, struct thread *thread, uint64_t patience)
{
	if (g_ptr_array_find(stopper->awaited, thread, NULL))
		return 0;
	while (!stop_guard_begin_hold(stopper->guard))
		wait_for(stopper, NULL, PATIENCE_AT_THE_END);
	int failure = seize(stopper, thread->tid);
	if (!failure) {
		ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
		g_ptr_array_add(stopper->awaited, thread_ref(thread));
	}
	wait_for(stopper, thread, patience);
	return failure;
}

bool stopper_collect(struct stopper *stopper, const struct thread *thread)
{
	if (!g_ptr_array_find(stopper->awaited, thread, NULL))
		return false;
	attend_to_all(stopper);
	return true;
}

static gboolean on_child_signal(int descriptor, GIOCondition condition, void *stopper)
{
	attend_to_all(stopper);
	return G_SOURCE_CONTINUE;
}

struct stopper *stopper_new(pid_t own_child, stop_handler *handler, void *data)
{
	sigset_t child = signal_set_of(SIGCHLD);
	struct stopper *stopper = g_new(struct stopper, 1);
	*stopper = (struct stopper){
		.own_child = own_child,
		.handler = handler,
		.data = data,
		.awaited = g_ptr_array_new_with_free_func((GDestroyNotify)thread_unref),
		.guard = stop_guard_new(),
		.child_signals = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC),
	};
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = reap_dead_threads },
		  &stopper->earlier_action);
	stopper->watch = g_unix_fd_add(stopper->child_signals, G_IO_IN, on_child_signal, stopper);
	return stopper;
}

void stopper_free(struct stopper *stopper)
{
	wait_for(stopper, NULL, PATIENCE_AT_THE_END);
	stop_guard_free(stopper->guard);
	sigaction(SIGCHLD, &stopper->earlier_action, NULL);
	g_source_remove(stopper->watch);
	close(stopper->child_signals);
	g_ptr_array_unref(stopper->awaited);
	g_free(stopper);
}

void stopper_release_latecomers(pid_t own_child)
{
	for (;;) {
		siginfo_t news = { 0 };
		if (waitid(P_ALL, 0, &news, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 ||
		    !news.si_pid)
			return;
		if (news.si_code == CLD_TRAPPED) {
			stopped_thread_read(news.si_pid, &(struct registers){ 0 });
			if (!detach(&news))
				return;
		} else if (news.si_pid == own_child) {
			return;
		} else {
			waitid(P_PID, news.si_pid, &news, WEXITED | WNOHANG | __WALL);
		}
	}
}

/* The kernel asks for the same right as for an attach, and only then looks at the address. */
static bool may_trace(pid_t tid)
{
	char byte;
	struct iovec here = { &byte, 1 }, nowhere = { NULL, 1 };
	return process_vm_readv(tid, &here, 1, &nowhere, 1, 0) >= 0 || errno != EPERM;
}

gboolean stopper_check(pid_t pid, GError **error)
{
	if (may_trace(procfs_live_thread(pid)))
		return TRUE;
	int yama = (int)kernel_setting("kernel/yama/ptrace_scope", 0);
	if (yama == 0)
		return collector_fail(error,
				      "profd may not trace pid %d.\n"
				      "Run with sudo; in a container, grant CAP_SYS_PTRACE.",
				      pid);
	return collector_fail(
		error, "Yama's ptrace_scope %d does not let profd trace pid %d.\n%s", yama, pid,
		yama > 2 ? "That holds until a reboot. Run with sudo, which needs no ptrace."
			 : "Run with sudo, or: sudo sysctl kernel.yama.ptrace_scope=0");
}
