/* Samples allocations by bytes, for the preload library and the runtime modules.
 *
 * Each thread lays its allocations end to end and cuts that line into stretches of one interval,
 * with one random point in each. An allocation weighs an interval for each point that it covers, so
 * its expected weight is its size, whatever the pattern. One of two intervals or more stays off the
 * line and weighs its exact size. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One thread's. It starts as zeros. */
struct byte_line {
	/* Together, the bytes before the next point. Some are withheld,
	 * so as to look for a listener sooner. */
	uint64_t countdown, withheld;
	/* The present stretch's length, and its bytes from the point on. */
	uint64_t interval, rest;
	uint64_t random;
	bool has_listened;
};

/* True if an allocation of @size covers no point, and so needs nothing more. */
static inline bool byte_line_pass(struct byte_line *line, uint64_t size)
{
	if (__builtin_expect(size >= line->countdown, 0))
		return false;
	line->countdown -= size;
	return true;
}

/* The weight of an allocation that did not pass, at the interval that the listeners of @event ask
 * for. 0 if it is no sample after all. */
uint64_t byte_line_weigh(struct byte_line *line, uint64_t size, unsigned event);
