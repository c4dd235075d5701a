/* Draws the periods anew for each recording, and picks the rungs around the wanted one. */
#include "collectors/perf/period_ladder.h"

#include <glib.h>

#define FADING_OF_A_TURN 0.97
/* So few do not add up to a bias. */
#define HARMLESS_NEW_THREADS 2
#define FEWEST_SAMPLES_OF_A_THREAD 50

static uint64_t prime_near(uint64_t period)
{
	for (uint64_t number = (uint64_t)((double)period * g_random_double_range(0.8, 1.2));;
	     number++) {
		uint64_t divisor = 2;
		while (number % divisor)
			divisor++;
		if (divisor == number)
			return number;
	}
}

struct period_ladder period_ladder_new(bool is_short, uint64_t now)
{
	static const struct period_ladder usual = { .periods = { 1, 8, 20, 60, 200, 750, 3000 },
						    .count = 7,
						    .first_coarse = 4 },
					  shorter = { .periods = { 1, 16, 200 },
						      .count = 3,
						      .first_coarse = 2 };
	struct period_ladder ladder = is_short ? shorter : usual;
	for (int rung = 1; rung < ladder.count; rung++)
		ladder.periods[rung] = prime_near(ladder.periods[rung]);
	ladder.chosen = ladder.earlier = (struct rung_choice){ 0, ladder.first_coarse, 1 };
	ladder.turn_start = now;
	ladder.rate = event_rate_start(now);
	return ladder;
}

uint64_t period_ladder_weigh(struct period_ladder *ladder, int rung, uint64_t time,
			     bool is_fine_ring_full)
{
	struct rung_choice then = time < ladder->switch_time ? ladder->earlier : ladder->chosen;
	bool stands_in = rung == then.coarse && (then.fine == NO_RUNG || is_fine_ring_full);
	if (!then.turns || (rung != then.fine && !stands_in))
		return 0;
	ladder->hits += ladder->periods[rung];
	ladder->samples++;
	return ladder->periods[rung] * then.turns;
}

static uint64_t wanted_period(struct period_ladder *ladder, uint64_t now)
{
	/* The turns that were left out are taken to have been like this one. */
	double stretch =
		(double)(now - ladder->rate.time) / (double)MAX(now - ladder->turn_start, 1);
	return event_rate_update(&ladder->rate, (uint64_t)((double)ladder->hits * stretch),
				 ladder->samples, now);
}

static double longest_fair_period(struct period_ladder *ladder)
{
	ladder->recent_hits = ladder->recent_hits * FADING_OF_A_TURN + (double)ladder->hits;
	ladder->recent_threads =
		ladder->recent_threads * FADING_OF_A_TURN + (double)ladder->new_threads;
	double threads = ladder->recent_threads - HARMLESS_NEW_THREADS;
	return threads > 0 ? ladder->recent_hits / threads / FEWEST_SAMPLES_OF_A_THREAD
			   : G_MAXDOUBLE;
}

static struct rung_choice plan(struct period_ladder *ladder, uint64_t wanted, double longest)
{
	/* Taking turns with the rung above nearly halves the samples. */
	int rung = wanted > 1;
	while (rung && rung + 2 < ladder->count && ladder->periods[rung] * 3 / 2 < wanted)
		rung++;
	ladder->takes_upper = rung && !ladder->takes_upper;
	rung += ladder->takes_upper;
	uint64_t turns = 1;
	while (rung && (double)ladder->periods[rung] > longest) {
		rung--;
		turns = (wanted + ladder->periods[rung] - 1) / ladder->periods[rung];
	}
	return (struct rung_choice){ rung < ladder->first_coarse ? rung : NO_RUNG,
				     MAX(rung, ladder->first_coarse), turns };
}

struct rung_choice period_ladder_choose(struct period_ladder *ladder, uint64_t now)
{
	if (ladder->chosen.turns) {
		ladder->planned =
			plan(ladder, wanted_period(ladder, now), longest_fair_period(ladder));
		ladder->hits = ladder->samples = ladder->new_threads = 0;
	}
	ladder->turn_start = now;
	return g_random_double() * (double)ladder->planned.turns < 1
		       ? ladder->planned
		       : (struct rung_choice){ NO_RUNG, ladder->planned.coarse, 0 };
}

void period_ladder_switch(struct period_ladder *ladder, struct rung_choice choice, uint64_t now)
{
	ladder->earlier = ladder->chosen;
	ladder->chosen = choice;
	ladder->switch_time = now;
}
