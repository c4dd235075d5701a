/* The thread is traced only from the request to stop until it has been turned to the stub. */
#include "collectors/inject/borrow.h"

#include <errno.h>
#include <linux/rseq.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "agent/abi/routing.h"
#include "base/clock.h"
#include "base/failure.h"
#include "base/signal_set.h"
#include "collectors/inject/stack_room.h"
#include "collectors/inject/transfer.h"

#define STOP_PATIENCE (10 * SECOND)
#define LOAD_PATIENCE (20 * SECOND)
#define LONGEST_SIGNAL_DELAY (200 * MILLISECOND)
#define LOCK_PATIENCE (10 * MILLISECOND)
#define LOOKS_AT_LOADER 100
#define REPORT_POLL_US 500

struct attempt {
	struct inject_target *target;
	struct safe_points *points;
	struct candidate *candidate;
	const char *maps;
	/* Set once the thread is on its way. */
	uint64_t report, mark, signal_mask;
};

typedef gboolean stop_use(struct attempt *attempt, const siginfo_t *stop, GError **error);

/* Leaves the stop to be waited for again: else a signal that it stopped for would die with us. */
static bool await_stop(siginfo_t *news)
{
	const sigset_t child = signal_set_of(SIGCHLD);
	const struct timespec patience = clock_timespec(STOP_PATIENCE);
	do {
		*news = (siginfo_t){ 0 };
		if (waitid(P_ALL, 0, news, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 ||
		    news->si_pid)
			return true;
	} while (sigtimedwait(&child, NULL, &patience) > 0 || errno == EINTR);
	return false;
}

/* The kernel would not abort such a sequence, since the thread leaves the stop elsewhere. */
static bool may_be_in_restartable_sequence(struct target_memory *memory,
					   const struct borrowed_thread *thread)
{
	struct __ptrace_rseq_configuration area;
	if (thread->call_state != CALL_NONE)
		return false;
	/* Linux tells since 5.13. */
	if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, thread->tid, sizeof(area), &area) < 0)
		return true;
	uint64_t address = 0;
	struct rseq_cs sequence;
	if (area.rseq_abi_pointer)
		target_memory_word(memory, area.rseq_abi_pointer + offsetof(struct rseq, rseq_cs),
				   &address);
	return address && (!target_memory_read(memory, address, &sequence, sizeof(sequence)) ||
			   thread->registers.values[REGISTER_IP] - sequence.start_ip <
				   sequence.post_commit_offset);
}

static enum obstacle prove_safe(const struct attempt *attempt, const struct borrowed_thread *thread)
{
	struct inject_target *target = attempt->target;
	enum obstacle obstacle =
		safe_points_check(attempt->points, thread)
			?: stack_room_check(target, attempt->maps, &thread->registers);
	if (obstacle)
		return obstacle;
	if (may_be_in_restartable_sequence(&target->memory.memory, thread))
		return OBSTACLE_RESTARTABLE_SEQUENCE;
	/* Another thread's callback there may wait for a lock of the program that this one holds.
	 * For the same reason the stub waits only briefly for the loader's other lock. */
	return inject_target_list_is_free(target) ? OBSTACLE_NONE : OBSTACLE_LOADER_LOCK;
}

/* Also proves that the stopped thread runs in this memory. After an exec, perhaps of a program with
 * more rights, another process can keep the old memory alive; and a tid can be used again. */
static bool write_stub(const struct inject_target *target, pid_t tid)
{
	size_t size;
	const uint8_t *stub = load_stub(&size);
	if (pwrite(target->memory.descriptor, stub, size, (off_t)target->stub) != (ssize_t)size)
		return false;
	g_autofree uint8_t *seen = g_malloc0(size);
	const struct iovec here = { seen, size }, there = { (void *)(uintptr_t)target->stub, size };
	g_autofree char *task = g_strdup_printf("/proc/%d/task/%d", target->pid, tid);
	if (access(task, F_OK) == 0 && process_vm_readv(tid, &here, 1, &there, 1, 0) > 0 &&
	    memcmp(seen, stub, size) == 0)
		return true;
	errno = ESRCH;
	return false;
}

static gboolean send_off(struct attempt *attempt, const struct borrowed_thread *thread,
			 GError **error)
{
	struct inject_target *target = attempt->target;
	int memory = target->memory.descriptor;
	struct load_request request = target->request;
	request.deadline = clock_timespec(clock_read(CLOCK_REALTIME) + LOCK_PATIENCE);
	/* At the far end of the room, where the program is least likely to write over it soon. */
	request.report = (thread->registers.values[REGISTER_SP] - STACK_ROOM + 7) & -8ull;
	const struct load_report report = { .mark = clock_now() };
	if (pwrite(memory, &report, sizeof(report), (off_t)request.report) != sizeof(report) ||
	    !write_stub(target, thread->tid) ||
	    !borrowed_thread_send(thread, memory, target->stub, &request, target->library,
				  ROUTING_FUNCTION))
		return collector_fail(
			error,
			"the kernel does not let profd change its thread %d: %s.\nIf it "
			"still runs, restart it under `profd record`.",
			thread->tid, g_strerror(errno));
	attempt->report = request.report;
	attempt->mark = report.mark;
	attempt->signal_mask = thread->signal_mask;
	return TRUE;
}

static gboolean send_if_safe(struct attempt *attempt, const siginfo_t *stop, GError **error)
{
	struct candidate *candidate = attempt->candidate;
	struct borrowed_thread thread;
	if (!borrowed_thread_read(stop->si_pid, &thread) || stop->si_pid != candidate->tid)
		return TRUE;
	candidate_keep_deadline(candidate, attempt->target, &thread);
	/* Any other is for a signal, or a stop of the whole process. */
	if (stop->si_status != (SIGTRAP | PTRACE_EVENT_STOP << 8))
		return TRUE;
	if (transfer_is_cut_short(&thread)) {
		const struct inject_target *target = attempt->target;
		candidate->obstacle = OBSTACLE_TRANSFER;
		if (write_stub(target, thread.tid))
			borrowed_thread_finish_transfer(&thread, target->memory.descriptor,
							target->stub);
		return TRUE;
	}
	enum obstacle obstacle = prove_safe(attempt, &thread);
	if (!obstacle)
		return inject_target_check_thread(attempt->target, thread.tid, error) &&
		       send_off(attempt, &thread, error);
	candidate->obstacle = obstacle;
	/* It sleeps once in the stop, and once more in the same call. */
	if (obstacle != OBSTACLE_LOADER_LOCK && thread.call_state == CALL_INTERRUPTED)
		candidate->sleeps_when_unfit = candidate->sleeps + 2;
	return TRUE;
}

static gboolean with_stop(struct attempt *attempt, stop_use *use, GError **error)
{
	pid_t tid = attempt->candidate->tid;
	if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0) {
		attempt->candidate->obstacle = errno == EPERM ? OBSTACLE_TRACER : OBSTACLE_KERNEL;
		return TRUE;
	}
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	siginfo_t news;
	if (!await_stop(&news))
		return collector_fail(error,
				      "its thread %d stays in the kernel, or is frozen.\n"
				      "Try again once it runs.",
				      tid);
	gboolean is_fine = TRUE;
	if (news.si_code == CLD_TRAPPED) {
		is_fine = use(attempt, &news, error);
		long signal = news.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : news.si_status;
		if (ptrace(PTRACE_DETACH, news.si_pid, 0, signal) == 0)
			return is_fine;
	}
	/* It has exited, which its parent hears only once we have. */
	if (news.si_pid)
		waitid(P_PID, news.si_pid, &news, WEXITED | WNOHANG | __WALL);
	return is_fine;
}

/* False once the program has written over it. */
static bool read_report(const struct attempt *attempt, struct load_report *report)
{
	return target_memory_read(&attempt->target->memory.memory, attempt->report, report,
				  sizeof(*report)) &&
	       report->mark == attempt->mark && report->result <= LOAD_LOCK_BUSY;
}

/* A garbage collector may have suspended the thread that holds the allocator's lock, and wait for
 * the borrowed one to take its signal too. */
static gboolean let_signals_in(struct attempt *attempt, const siginfo_t *stop, GError **error)
{
	struct borrowed_thread thread;
	struct load_report report;
	if (borrowed_thread_read(stop->si_pid, &thread) && thread.call == SYS_futex &&
	    read_report(attempt, &report) && report.result == LOAD_UNDER_WAY)
		ptrace(PTRACE_SETSIGMASK, thread.tid, sizeof(attempt->signal_mask),
		       &attempt->signal_mask);
	return TRUE;
}

static bool waits_for_lock(pid_t tid)
{
	g_autofree char *call = procfs_read(NULL, "%d/syscall", tid);
	return call && g_str_has_prefix(call, G_STRINGIFY(SYS_futex) " ");
}

static enum borrow_result await_report(struct attempt *attempt, GError **error)
{
	uint64_t start = clock_now(), signal_time = start + LONGEST_SIGNAL_DELAY;
	struct load_report report;
	while (clock_now() - start < LOAD_PATIENCE) {
		g_usleep(REPORT_POLL_US);
		if (!read_report(attempt, &report))
			return BORROW_UNREPORTED;
		if (report.result == LOAD_DONE)
			return BORROW_LOADED;
		if (report.result == LOAD_LOCK_BUSY) {
			attempt->candidate->obstacle = OBSTACLE_LOADER_LOCK;
			return BORROW_TRY_AGAIN;
		}
		if (report.result == LOAD_FAILED) {
			report.text[sizeof(report.text) - 1] = '\0';
			g_autofree char *text = g_strescape(report.text, "\"");
			collector_set_error(
				error,
				"dlopen() failed in it: %s.\nIt runs on as before. Remove "
				"that cause, or restart it under `profd record`.",
				text);
			return BORROW_FAILED;
		}
		if (clock_now() > signal_time && waits_for_lock(attempt->candidate->tid)) {
			signal_time = clock_now() + LONGEST_SIGNAL_DELAY;
			if (!with_stop(attempt, let_signals_in, error))
				return BORROW_FAILED;
		}
	}
	collector_set_error(error,
			    "its thread %d has not come back from dlopen() yet, and will by "
			    "itself.\nSee what it waits for with `profd dump %d`.",
			    attempt->candidate->tid, attempt->target->pid);
	return BORROW_FAILED;
}

enum borrow_result borrow_thread(struct inject_target *target, struct safe_points *points,
				 struct candidate *candidate, const char *maps, GError **error)
{
	for (int looks = 1; !inject_target_loader_is_free(target); looks++)
		if (looks == LOOKS_AT_LOADER) {
			candidate->obstacle = OBSTACLE_LOADER_LOCK;
			return BORROW_TRY_AGAIN;
		}
	struct attempt attempt = { target, points, candidate, .maps = maps };
	if (!with_stop(&attempt, send_if_safe, error))
		return BORROW_FAILED;
	return attempt.report ? await_report(&attempt, error) : BORROW_TRY_AGAIN;
}
