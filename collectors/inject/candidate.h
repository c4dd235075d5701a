/* Judges, without a stop, what a stop would do to a thread. */
#pragma once

#include "collectors/inject/safe_point.h"

/* The least first. */
enum stop_risk {
	/* It sleeps in a call that goes on exactly. */
	RISK_NONE,
	/* It sleeps in a call whose timeout profd must shorten, or its stack is not yet proved. */
	RISK_SLIGHT,
	/* It computes, and may enter any call before the stop. */
	RISK_RUNNING,
	/* It has only just entered a call whose timeout would begin again; or it has children. */
	RISK_LATE_TIMEOUT,
	/* It is not to be stopped now. */
	RISK_TOO_HIGH,
};

struct thread_activity {
	/* In clock ticks. */
	uint64_t user_time, system_time;
	uint64_t transfers, transferred_bytes;
};

/* Zero at first, but for the id. */
struct candidate {
	pid_t tid;
	enum stop_risk risk;
	/* The last that was found. */
	enum obstacle obstacle;
	/* When it was first seen to run. */
	struct thread_activity first_activity;
	bool has_run;

	/* The call that it sleeps in, as procfs gives it; CALL_NONE while it runs. */
	struct borrowed_thread blocked;
	/* How often it has gone to sleep. */
	uint64_t sleeps;
	/* When that was last counted; and the last count that was lower, or 0. */
	uint64_t judged_time, earliest_sleep_start;
	/* A stop has found it unfit, and it will have slept this often once it is back; or 0. */
	uint64_t sleeps_when_unfit;
	/* On CLOCK_MONOTONIC, if it is in epoll_wait() with a timeout; else 0. */
	uint64_t sleep_start;
};

/* Sets the risk, and the obstacle where that is too high. */
void candidate_judge(struct candidate *candidate, struct inject_target *target,
		     struct safe_points *points, const char *maps);

/* For a thread in its stop. epoll_wait() would begin its timeout again, so this shortens it. */
void candidate_keep_deadline(const struct candidate *candidate, const struct inject_target *target,
			     struct borrowed_thread *thread);
