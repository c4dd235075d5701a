/* Goes by the system call that a thread sleeps in, or by what a running one has done lately. */
#include "collectors/inject/candidate.h"

#include <limits.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "arch/calls.h"
#include "base/clock.h"
#include "collectors/inject/stack_room.h"
#include "collectors/inject/transfer.h"
#include "collectors/wall/still_thread.h"
#include "collectors/wall/system_calls.h"

#define EPOLL_TIMEOUT_ARGUMENT 3
/* The most by which a timeout that begins again may come late. */
#define YOUNG_SLEEP (25 * MILLISECOND)
/* In a thread's stat file, counted from 1. */
enum stat_field { STAT_STATE = 3, STAT_USER_TIME = 14, STAT_SYSTEM_TIME = 15, STAT_CPU = 39 };

/* Where that field starts, or "". */
static const char *stat_field(const char *stat, enum stat_field field)
{
	const char *at = stat ? strrchr(stat, ')') : NULL;
	for (unsigned i = STAT_STATE; at && i <= field; i++)
		at = strchr(at + 1, ' ');
	return at ? at + 1 : "";
}

/* Behind the colon in the line that starts with @key, or "". */
static const char *value_of(const char *text, const char *key)
{
	const char *line = text ? g_strrstr(text, key) : NULL;
	const char *colon = line ? strchr(line, ':') : NULL;
	return colon ? colon + 1 : "";
}

static uint64_t number_in(const char *text)
{
	return strtoull(text, NULL, 10);
}

static uint64_t count_sleeps(pid_t tid)
{
	return procfs_status_number(tid, "voluntary_ctxt_switches", 10);
}

/* When the thread was last on a CPU, by the scheduler's clock of that CPU; or 0. */
static uint64_t last_run_time(pid_t tid)
{
	g_autofree char *text = procfs_read(NULL, "%d/task/%d/sched", tid, tid);
	return (uint64_t)(g_ascii_strtod(value_of(text, "\nse.exec_start"), NULL) * MILLISECOND);
}

/* That clock differs between CPUs, so profd reads it for itself on the thread's. It leaves out
 * interrupts and stolen time, so the sleep is never taken for longer than it is. 0 if unknown. */
static uint64_t find_sleep_start(pid_t tid, unsigned cpu)
{
	cpu_set_t before, only;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_getaffinity(0, sizeof(before), &before) != 0 ||
	    sched_setaffinity(0, sizeof(only), &only) != 0)
		return 0;
	/* This brings its own time up to date. */
	clock_read(CLOCK_THREAD_CPUTIME_ID);
	uint64_t now = last_run_time(gettid()), then = last_run_time(tid);
	sched_setaffinity(0, sizeof(before), &before);
	return then && now ? clock_now() - (now - MIN(then, now)) : 0;
}

static bool is_in_timed_epoll(const struct borrowed_thread *thread)
{
	return thread->call_state == CALL_INTERRUPTED &&
	       (thread->call == CALL_EPOLL_WAIT || thread->call == SYS_epoll_pwait) &&
	       (int)borrowed_thread_argument(thread, EPOLL_TIMEOUT_ARGUMENT) > 0;
}

static enum stop_risk risk_of_reading(pid_t pid, const struct borrowed_thread *thread,
				      uint64_t flags)
{
	enum socket_limit limit = transfer_socket_limit(pid, thread);
	if (flags & MSG_WAITALL || limit == SOCKET_LEAST_COUNT)
		return RISK_TOO_HIGH;
	return limit == SOCKET_TIMEOUT ? RISK_LATE_TIMEOUT : RISK_SLIGHT;
}

static enum stop_risk risk_of_call(pid_t pid, const struct borrowed_thread *thread)
{
	switch (thread->call) {
	case SYS_restart_syscall:
	case SYS_futex:
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
	case CALL_POLL:
	case SYS_ppoll:
	case CALL_SELECT:
	case SYS_pselect6:
	case CALL_PAUSE:
	case SYS_rt_sigsuspend:
	case SYS_wait4:
	case SYS_waitid:
	case SYS_flock:
	case SYS_msgrcv:
	case SYS_semop:
	case SYS_mq_timedreceive:
		return RISK_NONE;
	case SYS_read:
	case SYS_readv:
	case SYS_accept:
	case SYS_accept4:
		return risk_of_reading(pid, thread, 0);
	case CALL_EPOLL_WAIT:
	case SYS_epoll_pwait:
		return RISK_SLIGHT;
	case SYS_recvfrom:
		return risk_of_reading(pid, thread, borrowed_thread_argument(thread, 3));
	case SYS_recvmsg:
		return risk_of_reading(pid, thread, borrowed_thread_argument(thread, 2));
	case SYS_write:
		return transfer_is_atomic_write(thread) ? RISK_NONE : RISK_TOO_HIGH;
	case SYS_rt_sigtimedwait:
		return borrowed_thread_argument(thread, 2) ? RISK_LATE_TIMEOUT : RISK_SLIGHT;
	case SYS_semtimedop:
	case SYS_epoll_pwait2:
		return borrowed_thread_argument(thread, 3) ? RISK_LATE_TIMEOUT : RISK_SLIGHT;
	case SYS_io_getevents:
		return borrowed_thread_argument(thread, 4) ? RISK_LATE_TIMEOUT : RISK_SLIGHT;
	case SYS_io_uring_enter:
		/* With entries to submit, it would return before it has waited. */
		if (borrowed_thread_argument(thread, 1))
			return RISK_TOO_HIGH;
		return borrowed_thread_argument(thread, 3) & IORING_ENTER_EXT_ARG
			       ? RISK_LATE_TIMEOUT
			       : RISK_SLIGHT;
	default:
		return RISK_TOO_HIGH;
	}
}

/* Only libc's wrappers are known to have no further use for an argument's register. */
static bool is_in_libc(const struct inject_target *target, const struct borrowed_thread *thread)
{
	struct frame frame;
	struct process_address ip = { thread->registers.values[REGISTER_IP] };
	return process_locate(target->process, ip, &frame) && frame.image == target->libc;
}

static void rule_out(struct candidate *candidate, enum obstacle obstacle)
{
	candidate->risk = RISK_TOO_HIGH;
	candidate->obstacle = obstacle;
}

static void judge_blocked(struct candidate *candidate, struct inject_target *target,
			  struct safe_points *points, const char *maps, const char *stat)
{
	const struct borrowed_thread *thread = &candidate->blocked;
	candidate->risk = risk_of_call(target->pid, thread);
	if (candidate->risk == RISK_TOO_HIGH) {
		candidate->obstacle = OBSTACLE_TRANSFER;
		return;
	}
	enum obstacle obstacle = safe_points_check(points, thread);
	/* With all registers the walk may get further. */
	if (obstacle == OBSTACLE_UNKNOWN_FRAMES) {
		candidate->risk = MAX(candidate->risk, RISK_RUNNING);
	} else if (obstacle || (obstacle = stack_room_check(target, maps, &thread->registers))) {
		rule_out(candidate, obstacle);
		return;
	}
	if (!is_in_timed_epoll(thread))
		return;
	if (is_in_libc(target, thread))
		candidate->sleep_start =
			find_sleep_start(candidate->tid, number_in(stat_field(stat, STAT_CPU)));
	if (!candidate->sleep_start)
		candidate->risk = RISK_LATE_TIMEOUT;
}

/* A stop cuts a long transfer short, and profd can finish only some. So a running thread
 * must have been seen to compute, and either to move little at a time or to be seldom in the
 * kernel. */
static void judge_running(struct candidate *candidate, const char *stat)
{
	g_autofree char *io = procfs_read(NULL, "%d/task/%d/io", candidate->tid, candidate->tid);
	struct thread_activity now = {
		.user_time = number_in(stat_field(stat, STAT_USER_TIME)),
		.system_time = number_in(stat_field(stat, STAT_SYSTEM_TIME)),
		.transfers = number_in(value_of(io, "syscr")) + number_in(value_of(io, "syscw")),
		.transferred_bytes =
			number_in(value_of(io, "rchar")) + number_in(value_of(io, "wchar")),
	};
	if (!candidate->has_run)
		candidate->first_activity = now;
	candidate->has_run = true;
	const struct thread_activity *first = &candidate->first_activity;
	uint64_t user_time = now.user_time - first->user_time;
	bool moves_little = now.transferred_bytes - first->transferred_bytes <=
			    (now.transfers - first->transfers) * PIPE_BUF;
	if (user_time > 1 &&
	    (moves_little || now.system_time - first->system_time <= user_time / 4))
		candidate->risk = RISK_RUNNING;
	else
		rule_out(candidate, moves_little ? OBSTACLE_KERNEL : OBSTACLE_TRANSFER);
}

/* A child's exit during the stop would send a SIGCHLD that the kernel otherwise drops. */
static bool may_wake_others(const struct inject_target *target, pid_t tid)
{
	g_autofree char *children = procfs_read(NULL, "%d/task/%d/children", target->pid, tid);
	return target->ignores_children && children && *children &&
	       procfs_status_number(tid, "Threads", 10) > 1;
}

void candidate_judge(struct candidate *candidate, struct inject_target *target,
		     struct safe_points *points, const char *maps)
{
	pid_t tid = candidate->tid;
	uint64_t now = clock_now(), sleeps = count_sleeps(tid);
	if (sleeps != candidate->sleeps)
		candidate->earliest_sleep_start = candidate->judged_time;
	candidate->judged_time = now;
	candidate->sleeps = sleeps;
	candidate->sleep_start = 0;
	candidate->blocked = (struct borrowed_thread){ .tid = tid };
	g_autofree char *stat = procfs_read(NULL, "%d/task/%d/stat", target->pid, tid);
	char state = *stat_field(stat, STAT_STATE);
	struct sample sample = { .thread = &(struct thread){ .process = target->process,
							     .tid = tid } };
	if (state == 'R') {
		judge_running(candidate, stat);
	} else if (state != 'S' || still_thread_read_blocked(&sample) != BLOCKED_READ ||
		   !sample.system_call) {
		rule_out(candidate, state == 't' ? OBSTACLE_TRACER : OBSTACLE_KERNEL);
	} else if (candidate->sleeps == candidate->sleeps_when_unfit) {
		candidate->risk = RISK_TOO_HIGH;
	} else {
		candidate->blocked =
			(struct borrowed_thread){ .tid = tid,
						  .registers = sample.registers,
						  .call_state = CALL_INTERRUPTED,
						  .call = system_call_number(sample.system_call) };
		judge_blocked(candidate, target, points, maps, stat);
		if (candidate->risk == RISK_LATE_TIMEOUT &&
		    clock_now() - candidate->earliest_sleep_start > YOUNG_SLEEP)
			rule_out(candidate, OBSTACLE_TIMEOUT);
	}
	if (candidate->risk < RISK_LATE_TIMEOUT && may_wake_others(target, tid))
		candidate->risk = RISK_LATE_TIMEOUT;
}

void candidate_keep_deadline(const struct candidate *candidate, const struct inject_target *target,
			     struct borrowed_thread *thread)
{
	uint64_t timeout = borrowed_thread_argument(thread, EPOLL_TIMEOUT_ARGUMENT);
	/* The stop counts as one sleep. After more, this is a wait that has only just begun. */
	if (!candidate->sleep_start || !is_in_timed_epoll(thread) || !is_in_libc(target, thread) ||
	    timeout != borrowed_thread_argument(&candidate->blocked, EPOLL_TIMEOUT_ARGUMENT) ||
	    count_sleeps(thread->tid) != candidate->sleeps + 1)
		return;
	uint64_t waited = (clock_now() - candidate->sleep_start) / MILLISECOND;
	borrowed_thread_set_argument(thread, EPOLL_TIMEOUT_ARGUMENT,
				     (uint32_t)timeout - MIN(waited, (uint32_t)timeout));
}
