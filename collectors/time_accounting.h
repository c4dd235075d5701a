/* Turns polls of threads into samples whose weights add up to the time that really passed.
 *
 * A poll tells where a thread is, but not for how long: profd's own wake-up may have pushed it off
 * its CPU. The scheduler's clocks tell exactly how long it ran and waited to run, but not where. So
 * the clocks set each state's share of the time, and the polls divide that share among stacks. */
#pragma once

#include "collectors/sample.h"

enum time_accounting_kind {
	ACCOUNT_WALL_TIME,
	/* The same, where a poll cannot tell running from runnable. The stacks stand for both. */
	ACCOUNT_WALL_TIME_WITHOUT_RUNNABLE,
	/* Only the time on a CPU is handed out. */
	ACCOUNT_CPU_TIME,
};

/* Nanoseconds since the thread began: on a CPU, and waiting for one. */
struct thread_clocks {
	uint64_t run, wait;
};

struct time_accounting;

struct time_accounting *time_accounting_new(struct sink *sink, enum time_accounting_kind kind);
void time_accounting_free(struct time_accounting *accounting);

/* Starts a round of polls, which stands for the time since the last. The first only sets a start.
 */
void time_accounting_begin_round(struct time_accounting *accounting, uint64_t time);
uint64_t time_accounting_round_time(const struct time_accounting *accounting);

/* What this round saw of a thread. A running one may come without a stack. A waiting one is taken
 * to stay as it is until its next poll or its exit, so a round may leave it out. */
void time_accounting_poll(struct time_accounting *accounting, const struct sample *seen,
			  struct thread_clocks clocks);

/* A poll has found @thread outside the scope, so it is no longer taken to wait where it did. */
void time_accounting_drop(struct time_accounting *accounting, struct thread *thread);

/* A stack from a CPU timer, with the timer's weight. */
void time_accounting_add_running(struct time_accounting *accounting, const struct sample *sample);

/* Hands the sink what it holds of the threads that were seen in @code. */
void time_accounting_release(struct time_accounting *accounting, const struct kernel_code *code);

/* Hands the sink what it holds, and returns the time of the last round. */
uint64_t time_accounting_settle(struct time_accounting *accounting);

/* Ends the recording: until @time, each thread is taken to go on as it was last seen. The next
 * settling is the last, and counts as missed the time for which no stack was seen. */
void time_accounting_close(struct time_accounting *accounting, uint64_t time);
