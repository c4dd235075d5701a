/* Keeps the recent pairs of readings. */
#include "collectors/agent/cycle_clock.h"

#include "agent/arch/abi.h"
#include "base/clock.h"

/* Closer readings would give a slope that is mostly noise. */
#define SHORTEST_LINE MILLISECOND
#define ATTEMPTS 4

/* An interrupt may fall between the readings, so the tightest of a few is taken. */
static struct clock_line read_both(void)
{
	struct clock_line best = { 0 };
	uint64_t best_width = UINT64_MAX;
	for (int i = 0; i < ATTEMPTS; i++) {
		uint64_t before = abi_read_cycles_in_order();
		uint64_t time = clock_now();
		uint64_t width = abi_read_cycles_in_order() - before;
		if (width < best_width) {
			best = (struct clock_line){ .cycles = before + width / 2, .time = time };
			best_width = width;
		}
	}
	return best;
}

static double slope_between(const struct clock_line *from, const struct clock_line *to)
{
	return (double)(to->time - from->time) / (double)((to->cycles - from->cycles) | 1);
}

static uint64_t oldest(const struct cycle_clock *clock)
{
	return clock->count > CYCLE_CLOCK_HISTORY ? clock->count - CYCLE_CLOCK_HISTORY : 0;
}

void cycle_clock_tick(struct cycle_clock *clock)
{
	struct clock_line *last = &clock->lines[(clock->count - 1) % CYCLE_CLOCK_HISTORY];
	if (clock->count > 1 && clock_now() - last->time < SHORTEST_LINE)
		return;
	struct clock_line *next = &clock->lines[clock->count++ % CYCLE_CLOCK_HISTORY];
	*next = read_both();
	if (clock->count == 1)
		return;
	last->slope = slope_between(last, next);
	/* Until it has an end, the newest line takes the mean slope. */
	next->slope = slope_between(&clock->lines[oldest(clock) % CYCLE_CLOCK_HISTORY], next);
}

double cycle_clock_slope(const struct cycle_clock *clock)
{
	return clock->lines[(clock->count - 1) % CYCLE_CLOCK_HISTORY].slope;
}

struct clock_line cycle_clock_line(const struct cycle_clock *clock, uint64_t cycles,
				   uint64_t *length)
{
	uint64_t end = UINT64_MAX;
	struct clock_line line = { 0 };
	for (uint64_t i = clock->count; i-- > oldest(clock); end = line.cycles) {
		line = clock->lines[i % CYCLE_CLOCK_HISTORY];
		if (cycles >= line.cycles) {
			*length = end - line.cycles;
			return line;
		}
	}
	line.slope = cycle_clock_slope(clock);
	*length = 0;
	return line;
}
