/* Seizes the main thread, plants the probes, and passes on the thread's signals from then on. */
#include "daemon/service/worker/probe_holder.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "collectors/bpf/bpf_collector.h"
#include "collectors/wall/system_calls.h"
#include "daemon/service/access.h"
#include "stacks/arch/stopped_thread.h"
#include "stacks/target/procfs.h"

/* Its worker waits for the answer, and must report within a minute. */
#define PATIENCE_SECONDS 20
/* The holder of a recording that has just ended takes a moment to remove its probes. */
#define SEIZE_TRIES 150
#define SEIZE_PAUSE_US 20000

/* Without WNOWAIT, a signal that the thread has stopped for would die with the holder. */
#define ANY_NEWS (WEXITED | WNOWAIT | __WALL)
#define CALL_STOP (SIGTRAP | 0x80)
#define EPOLL_TIMEOUT_ARGUMENT 3

static int check_owner(struct ucred user, pid_t pid)
{
	g_autoptr(peer) peer = peer_new(user, PEER_USER);
	auto_close int target = access_open_target(peer, pid, NULL);
	return target >= 0 ? 0 : procfs_live_thread(pid) ? EPERM : ESRCH;
}

static bool seize(pid_t tid)
{
	return ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD) == 0;
}

static pid_t tracer_of(pid_t pid)
{
	return (pid_t)procfs_status_number(pid, "TracerPid", 10);
}

static int seize_main_thread(struct ucred user, pid_t pid)
{
	for (int tries = SEIZE_TRIES; tries--; g_usleep(SEIZE_PAUSE_US)) {
		pid_t tracer = tracer_of(pid);
		int failure = check_owner(user, pid);
		if (failure || seize(pid))
			return failure;
		if (tracer <= 0)
			return procfs_live_thread(pid) ? EACCES : ESRCH;
		struct task_status status;
		if (procfs_status(tracer, 0, &status) &&
		    !g_str_equal(status.name, PROBE_HOLDER_NAME))
			break;
	}
	return EBUSY;
}

/* 0 where there is none. */
static pid_t seize_other_thread(pid_t pid)
{
	g_autoptr(GArray) threads = procfs_list_threads(pid);
	for (guint i = 0; i < threads->len; i++) {
		pid_t tid = g_array_index(threads, pid_t, i);
		if (tid != pid && seize(tid))
			return tid;
	}
	return 0;
}

/* A thread that execs takes over the pid, so the probes would go to a task that is not traced. But
 * that exec waits until the holder has reaped any other thread that it traces; and a single thread
 * that is stopped starts no second one. */
static bool pin_pid(pid_t pid, pid_t *other)
{
	*other = seize_other_thread(pid);
	if (!*other) {
		if (ptrace(PTRACE_INTERRUPT, pid, 0, 0) != 0 ||
		    waitid(P_PID, pid, &(siginfo_t){ 0 }, ANY_NEWS) != 0)
			return false;
		if (procfs_status_number(pid, "Threads", 10) != 1)
			*other = seize_other_thread(pid);
	}
	bool is_pinned = *other ? procfs_has_thread(pid, *other)
				: procfs_status_number(pid, "Threads", 10) == 1;
	return is_pinned && tracer_of(pid) == getpid();
}

static int plant(const struct collector *collector, struct ucred user, pid_t pid)
{
	pid_t other = 0;
	int failure = seize_main_thread(user, pid);
	if (!failure && !pin_pid(pid, &other))
		failure = procfs_live_thread(pid) ? EAGAIN : ESRCH;
	/* Only now is the answer sure to last until the next exec that the holder sees. */
	failure = failure ?: check_owner(user, pid) ?: bpf_collector_probe_process(collector, pid);
	/* It is let go at its next stop. */
	if (other)
		ptrace(PTRACE_INTERRUPT, other, 0, 0);
	return failure;
}

/* In nanoseconds; 0 for another call, or for none. */
static uint64_t epoll_timeout(const struct __ptrace_syscall_info *call)
{
	const char *name = system_call_name((int64_t)call->entry.nr) ?: "";
	int timeout = (int)call->entry.args[EPOLL_TIMEOUT_ARGUMENT];
	bool is_epoll = g_str_equal(name, "epoll_wait") || g_str_equal(name, "epoll_pwait");
	return is_epoll && timeout > 0 ? timeout * MILLISECOND : 0;
}

/* epoll_wait() begins its timeout anew at each restart, so under a stream of ignored signals it
 * would never return. Returns the deadline of the call that @pid is in, or 0. */
static uint64_t keep_deadline(pid_t pid, uint64_t deadline)
{
	struct __ptrace_syscall_info call = { 0 };
	ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call);
	if (call.op == PTRACE_SYSCALL_INFO_ENTRY) {
		uint64_t timeout = epoll_timeout(&call);
		return timeout ? deadline ?: clock_now() + timeout : 0;
	}
	if (!deadline || call.exit.rval != -EINTR)
		return 0;
	if (clock_now() < deadline)
		return deadline;
	stopped_thread_set_result(pid, 0);
	return 0;
}

/* A signal has the thread stop at its next call too, and a @deadline at that call's end. */
static void resume(const siginfo_t *stop, bool stays_traced, uint64_t deadline)
{
	int event = stop->si_status >> 8, signal = stop->si_status & 0xff;
	bool is_group_stop = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
	/* A signal that the thread ignores has woken it all the same. This hides that. */
	if (!is_group_stop && signal != CALL_STOP)
		stopped_thread_read(stop->si_pid, &(struct registers){ 0 });
	long passed = event || signal == CALL_STOP ? 0 : signal;
	ptrace(!stays_traced	    ? PTRACE_DETACH
	       : is_group_stop	    ? PTRACE_LISTEN
	       : passed || deadline ? PTRACE_SYSCALL
				    : PTRACE_CONT,
	       stop->si_pid, 0, passed);
}

/* The first process of a pid namespace does not die of a fault while it is traced. */
static bool is_fatal_fault(const siginfo_t *stop)
{
	int signal = stop->si_status;
	siginfo_t cause;
	return (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE) &&
	       ptrace(PTRACE_GETSIGINFO, stop->si_pid, 0, &cause) == 0 && cause.si_code > 0 &&
	       !(procfs_status_number(stop->si_pid, "SigCgt", 16) & 1 << (signal - 1));
}

/* Returns when the probes are to go. A program with other rights is then still stopped. */
static void follow(struct ucred user, pid_t pid)
{
	uint64_t deadline = 0;
	for (siginfo_t news; waitid(P_ALL, 0, &news, ANY_NEWS) == 0;) {
		/* Its real parent hears of an exit only once the tracer has. */
		if (news.si_code != CLD_TRAPPED) {
			waitid(P_PID, news.si_pid, &news, WEXITED | __WALL);
			continue;
		}
		if (is_fatal_fault(&news) ||
		    (news.si_status >> 8 == PTRACE_EVENT_EXEC && check_owner(user, pid)))
			return;
		if (news.si_status == CALL_STOP)
			deadline = keep_deadline(pid, deadline);
		resume(&news, news.si_pid == pid, deadline);
	}
}

void probe_holder_run(const struct collector *collector, struct ucred user, pid_t pid, int answer)
{
	prctl(PR_SET_NAME, PROBE_HOLDER_NAME);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGCHLD, SIG_DFL);
	alarm(PATIENCE_SECONDS);
	int failure = plant(collector, user, pid);
	alarm(0);
	if (send(answer, &failure, sizeof(failure), MSG_NOSIGNAL) > 0 && !failure)
		follow(user, pid);
	_exit(0);
}
