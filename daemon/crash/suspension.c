/* Asks all threads to stop before it waits for any, and looks again for those started meanwhile. */
#include "daemon/crash/suspension.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "collectors/wall/still_thread.h"
#include "stacks/arch/stopped_thread.h"

/* A thread stops only once it gets a CPU, and one that waits uninterruptibly does not. */
#define STOP_PATIENCE (3 * SECOND)
/* The ptrace collector may hold a thread for a moment. */
#define RIVAL_PATIENCE (200 * MILLISECOND)
#define DEATH_PATIENCE SECOND
#define NAP_MICROSECONDS 200

static bool seize(pid_t tid, uint64_t start_time)
{
	while (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0) {
		if (errno != EPERM || clock_now() > start_time + RIVAL_PATIENCE)
			return false;
		g_usleep(NAP_MICROSECONDS);
	}
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	return true;
}

/* False where there was no new thread to hold. */
static bool ask_new_threads(struct suspension *suspension, GHashTable *seen, uint64_t start_time)
{
	bool has_seized = false;
	g_autoptr(GArray) tids = procfs_list_threads(suspension->pid);
	for (guint i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		struct task_status status;
		if (!g_hash_table_add(seen, GINT_TO_POINTER(tid)) ||
		    !procfs_status(suspension->pid, tid, &status))
			continue;
		struct held_thread held = {
			.tid = tid,
			.state = thread_state_of(status.state),
			.has_exited = status.state == 'Z' || status.state == 'X',
		};
		held.is_seized = !held.has_exited && seize(tid, start_time);
		has_seized |= held.is_seized;
		g_array_append_val(suspension->threads, held);
	}
	return has_seized;
}

static void read_blocked(pid_t pid, struct held_thread *held)
{
	struct thread thread = { .process = &(struct process){ .pid = pid }, .tid = held->tid };
	struct sample sample = { .thread = &thread };
	still_thread_read_blocked(&sample);
	held->system_call = sample.system_call;
	held->registers = sample.registers;
}

static void await_stop(pid_t pid, struct held_thread *held, uint64_t deadline)
{
	if (!held->is_seized)
		return;
	/* Without WNOWAIT, a signal that the thread has stopped for would die with profd. */
	const int flags = WEXITED | WNOHANG | WNOWAIT | __WALL;
	siginfo_t news = { 0 };
	while (waitid(P_PID, held->tid, &news, flags) == 0 && !news.si_pid &&
	       clock_now() < deadline)
		g_usleep(NAP_MICROSECONDS);
	held->has_stopped = news.si_code == CLD_TRAPPED;
	held->has_exited = news.si_pid && !held->has_stopped;
	if (held->state != THREAD_RUNNING)
		read_blocked(pid, held);
	if (!held->has_stopped)
		return;
	held->signal = news.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : news.si_status;
	stopped_thread_read(held->tid, &held->registers);
}

struct suspension *suspension_begin(pid_t pid, pid_t waiting_tid)
{
	struct suspension *suspension = g_new(struct suspension, 1);
	*suspension =
		(struct suspension){ pid, g_array_new(FALSE, FALSE, sizeof(struct held_thread)) };
	GArray *threads = suspension->threads;
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_hash_table_add(seen, GINT_TO_POINTER(waiting_tid));
	uint64_t start_time = clock_now(), deadline = start_time + STOP_PATIENCE;
	for (guint next = 0;
	     clock_now() < deadline && ask_new_threads(suspension, seen, start_time);)
		for (; next < threads->len; next++)
			await_stop(pid, &g_array_index(threads, struct held_thread, next),
				   deadline);
	return suspension;
}

static void await_death(const GArray *threads)
{
	uint64_t deadline = clock_now() + DEATH_PATIENCE;
	for (guint i = 0; i < threads->len; i++) {
		pid_t tid = g_array_index(threads, struct held_thread, i).tid;
		/* A thread that has been killed answers no request. */
		unsigned long unused;
		while (ptrace(PTRACE_GETEVENTMSG, tid, 0, &unused) == 0 && clock_now() < deadline)
			g_usleep(NAP_MICROSECONDS);
	}
}

void suspension_end(struct suspension *suspension, const struct faults *faults)
{
	bool is_to_die = !(faults->crash.faults[0].flags & (ABI_FAULT_GOES_ON | ABI_FAULT_EXITED));
	if (suspension && is_to_die) {
		crash_source_release(faults->source);
		await_death(suspension->threads);
	}
	for (guint i = 0; suspension && i < suspension->threads->len; i++) {
		const struct held_thread *held =
			&g_array_index(suspension->threads, struct held_thread, i);
		ptrace(PTRACE_DETACH, held->tid, 0, (long)held->signal);
	}
	if (!suspension || !is_to_die)
		crash_source_release(faults->source);
	if (suspension)
		g_array_unref(suspension->threads);
	g_free(suspension);
}

static void send_later(int signal, int seconds)
{
	timer_t timer;
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal };
	if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
		timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_sec = seconds }, NULL);
}

/* A parent hears of a process's end only once the tracer has let go of its threads, and these two
 * signals alone act on a stopped tracer. A timer that repeats an ignored signal is put to rest. */
void suspension_limit_holder(void)
{
	send_later(SIGKILL, ABI_CRASH_WAIT_SECONDS);
	for (int second = 1; second < ABI_CRASH_WAIT_SECONDS; second++)
		send_later(SIGCONT, second);
}
