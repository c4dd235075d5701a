/* Draws the periods anew for each recording, and picks the rungs around the wanted one. */
#include "collectors/perf/period_ladder.h"

#include <glib.h>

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
	ladder.chosen = ladder.earlier = (struct rung_choice){ 0, ladder.first_coarse };
	ladder.rate = event_rate_start(now);
	return ladder;
}

uint64_t period_ladder_weigh(struct period_ladder *ladder, int rung, uint64_t time,
			     bool is_fine_ring_full)
{
	struct rung_choice then = time < ladder->switch_time ? ladder->earlier : ladder->chosen;
	bool stands_in = rung == then.coarse && (then.fine == NO_RUNG || is_fine_ring_full);
	if (rung != then.fine && !stands_in)
		return 0;
	ladder->hits += ladder->periods[rung];
	ladder->samples++;
	return ladder->periods[rung];
}

struct rung_choice period_ladder_choose(struct period_ladder *ladder, uint64_t now)
{
	uint64_t wanted = event_rate_update(&ladder->rate, ladder->hits, ladder->samples, now);
	ladder->hits = ladder->samples = 0;
	/* Taking turns with the rung above nearly halves the samples. */
	int rung = wanted > 1;
	while (rung && rung + 2 < ladder->count && ladder->periods[rung] * 3 / 2 < wanted)
		rung++;
	ladder->takes_upper = rung && !ladder->takes_upper;
	rung += ladder->takes_upper;
	return (struct rung_choice){ rung < ladder->first_coarse ? rung : NO_RUNG,
				     MAX(rung, ladder->first_coarse) };
}

void period_ladder_switch(struct period_ladder *ladder, struct rung_choice choice, uint64_t now)
{
	ladder->earlier = ladder->chosen;
	ladder->chosen = choice;
	ladder->switch_time = now;
}
