/* Turns looks at threads into samples whose weights add up to the time that really passed.
 *
 * A look tells where a thread is, but not for how long: profd's own wake-up may have pushed it off
 * its CPU. The scheduler's clocks tell exactly how long it ran and waited to run, but not where. So
 * the clocks set each state's share of the time, and the looks divide that share among stacks. */
#pragma once

#include "stacks/target/process.h"

enum ledger_kind {
	LEDGER_WALL_TIME,
	/* The same, where a look cannot tell running from runnable. The stacks stand for both. */
	LEDGER_WALL_TIME_WITHOUT_RUNNABLE,
	/* Only the time on a CPU is handed out. */
	LEDGER_CPU_TIME,
};

/* Nanoseconds since the thread began: on a CPU, and waiting for one. */
struct thread_clocks {
	uint64_t run, wait;
};

struct ledger;

struct ledger *ledger_new(struct sink *sink, enum ledger_kind kind);
void ledger_free(struct ledger *ledger);

/* Starts a round of visits, which stands for the time since the last. The first only sets a start.
 */
void ledger_begin_round(struct ledger *ledger, uint64_t time);
uint64_t ledger_round_time(const struct ledger *ledger);

/* What this round saw of a thread. A running one may come without a stack. A waiting one is taken
 * to stay as it is until its next visit or its exit, so a round may leave it out. */
void ledger_visit(struct ledger *ledger, const struct sample *seen, struct thread_clocks clocks);

/* A stack from a CPU timer, with the timer's weight. */
void ledger_add_running(struct ledger *ledger, const struct sample *sample);

/* Hands the sink what it holds, and returns the time of the last round. */
uint64_t ledger_settle(struct ledger *ledger);

/* Ends the recording: until @time, each thread is taken to go on as it was last seen. The next
 * settling is the last, and counts as missed the time for which no stack was seen. */
void ledger_close(struct ledger *ledger, uint64_t time);
