/* Samples a software event at a rate that follows its hits, with periods that the kernel cannot
 * change: a new period reaches no inherited event, and frequency mode both skips hits of a rare
 * event and favours those after a pause. So the event is opened once for each rung of a ladder of
 * periods, and profd switches between those.
 *
 * One coarse rung is always on, and writes to rings of its own. It stands in whenever no fine rung
 * is on or the fine rings are full, as when a burst begins. Above the first rung, neighbours take
 * turns, which moves their phase in a loop that is in step with one of them.
 *
 * A new thread starts a whole period before its first sample, so like threads with few hits would
 * all be sampled at the same places. Where those abound, a lower rung takes random turns instead.
 */
#pragma once

#include <stdbool.h>

#include "collectors/events/event_rate.h"

#define MOST_RUNGS 7
#define NO_RUNG (-1)

struct rung_choice {
	/* The first may be NO_RUNG. */
	int fine, coarse;
	/* For how many turns this one stands; 0 for one that is left out. */
	uint64_t turns;
};

struct period_ladder {
	/* 1, and then primes. */
	uint64_t periods[MOST_RUNGS];
	int count, first_coarse;
	/* Those that are on since @switch_time, and those before it. */
	struct rung_choice chosen, earlier;
	uint64_t switch_time;

	struct event_rate rate;
	/* Since the turn began. The owner counts the threads that give their first sample. */
	uint64_t turn_start, hits, samples, new_threads;
	/* The same of the last third of a second or so. */
	double recent_hits, recent_threads;
	/* What the next turn that is not left out will take. */
	struct rung_choice planned;
	bool takes_upper;
};

/* A probe takes long to close, so it gets a ladder that @is_short. */
struct period_ladder period_ladder_new(bool is_short, uint64_t now);

/* The weight of a sample from @rung; 0 where another rung stands for that moment. */
uint64_t period_ladder_weigh(struct period_ladder *ladder, int rung, uint64_t time,
			     bool is_fine_ring_full);

/* The rungs for the next turn, by the samples that were weighed since the last call. */
struct rung_choice period_ladder_choose(struct period_ladder *ladder, uint64_t now);

/* Once the rungs of @choice are on, and before the others go off. All samples from before the last
 * switch must have been weighed. */
void period_ladder_switch(struct period_ladder *ladder, struct rung_choice choice, uint64_t now);
