/* Draws the line's points. */
#include "agent/sampling/byte_line.h"

#include <profd/agent.h>

#include "agent/abi/layout.h"

/* How far a thread allocates between looks for a new listener, or for another interval. */
#define BYTES_BETWEEN_LOOKS (256 << 10)
#define LONGEST_INTERVAL (UINT64_C(1) << 40)

/* The 64-bit mix of SplitMix. */
static uint64_t next_random(struct byte_line *line)
{
	/* A new thread may have an old one's address. A dormant agent may not read the clock. */
	static _Atomic uint64_t lines;
	if (!line->random)
		line->random = (uintptr_t)line << 20 ^ ++lines * UINT64_C(0xd1342543de82ef95);
	uint64_t value = line->random += UINT64_C(0x9e3779b97f4a7c15);
	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

static void begin_stretch(struct byte_line *line, uint64_t interval)
{
	uint64_t point = next_random(line) % interval;
	line->countdown += line->rest + point;
	line->rest = interval - point;
	line->interval = interval;
}

static uint64_t weigh(struct byte_line *line, uint64_t size, uint64_t interval)
{
	/* Points fall independently, so the line may start afresh when the interval changes. */
	if (line->interval != interval) {
		line->countdown = line->rest = 0;
		begin_stretch(line, interval);
	}
	if (size >= 2 * interval)
		return size;
	uint64_t weight = 0;
	while (size > line->countdown) {
		weight += interval;
		begin_stretch(line, interval);
	}
	line->countdown -= size;
	return weight;
}

uint64_t byte_line_weigh(struct byte_line *line, uint64_t size, unsigned event)
{
	uint64_t interval = profd_allocation_interval(event);
	line->countdown += line->withheld;
	line->withheld = 0;
	if (interval) {
		/* Children of one parent would otherwise all draw the same points, and err alike.
		 */
		line->random ^= line->has_listened ? 0 : profd_clock() ^ (uintptr_t)line << 20;
		line->has_listened = true;
	}
	uint64_t weight =
		weigh(line, size,
		      interval < LONGEST_INTERVAL ? interval ?: ABI_DEFAULT_ALLOCATION_INTERVAL
						  : LONGEST_INTERVAL);
	if (line->countdown > BYTES_BETWEEN_LOOKS) {
		line->withheld = line->countdown - BYTES_BETWEEN_LOOKS;
		line->countdown = BYTES_BETWEEN_LOOKS;
	}
	return interval ? weight : 0;
}
