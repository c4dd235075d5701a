/* Turns readings of the processor's cycle counter into CLOCK_MONOTONIC, along straight lines
 * between moments at which both were read. So it follows the kernel's clock even as NTP steers
 * that. */
#pragma once

#include <stdint.h>

#define CYCLE_CLOCK_HISTORY 256

/* Holds from @cycles on, until the next one starts. */
struct clock_line {
	uint64_t cycles, time;
	double slope;
};

struct cycle_clock {
	/* How far profd's clock is ahead of the machine's, on which other agents stamp. */
	uint64_t namespace_offset;
	struct clock_line lines[CYCLE_CLOCK_HISTORY];
	/* Of all that were ever added. */
	uint64_t count;
};

/* Reads both clocks, unless it has just done so. A zeroed clock needs two ticks before use. */
void cycle_clock_tick(struct cycle_clock *clock);

/* The line for @cycles, and in @length for how many cycles from its start it holds. */
struct clock_line cycle_clock_line(const struct cycle_clock *clock, uint64_t cycles,
				   uint64_t *length);

/* Nanoseconds for each cycle. */
double cycle_clock_slope(const struct cycle_clock *clock);

/* 0 for a time before the clock began. */
static inline uint64_t clock_line_time(const struct clock_line *line, uint64_t cycles)
{
	double offset = (double)(int64_t)(cycles - line->cycles) * line->slope;
	if (!(offset > -(double)line->time))
		return 0;
	return offset < 0x1p62 ? line->time + (int64_t)offset : UINT64_MAX;
}
