/* One thread's account in time_accounting.c: the time that is due to each state, and the stacks to
 * pay it to. */
#pragma once

#include "collectors/sample.h"
#include "collectors/time_accounting.h"

enum activity { RUNNING, RUNNABLE, BLOCKED, ACTIVITIES };

struct moment {
	uint64_t time, round;
};

struct time_account {
	struct thread *thread;
	/* Of struct sample, each holding its stack and labels, weighted as the poll alone suggests.
	 */
	GArray *polls;
	/* The last poll, while the thread is taken to wait there still. */
	struct sample standing;
	/* The newest stack from a timer, for time that is left over at the end. */
	struct sample last_running;
	/* False while only a timer has seen the thread. */
	bool was_polled;
	struct moment counted_until;
	struct thread_clocks clocks;
	double due[ACTIVITIES];
};

static inline enum activity activity_of(enum thread_state state)
{
	return state == THREAD_RUNNING ? RUNNING : state == THREAD_RUNNABLE ? RUNNABLE : BLOCKED;
}

struct time_account *time_account_new(struct thread *thread);
void time_account_free(struct time_account *account);

/* Time is blocked time until the clocks claim it. */
void time_account_count_until(struct time_account *account, struct moment moment);
void time_account_claim(struct time_account *account, enum activity activity, uint64_t time);

/* Makes a poll of the time for which the thread has stood so far. */
void time_account_close_standing(struct time_account *account);

bool time_account_was_seen_in(const struct time_account *account, const struct kernel_code *code);
