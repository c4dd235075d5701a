/* The host walks a copy of a stack some time after its sample. Other code of the same shape may
 * have taken the addresses by then, and a step cannot tell. These help a review to. */
#pragma once

#include "stacks/runtimes/engine/reader.h"

/* A count in the process that rises before memory is reused. */
struct reuse_count {
	/* With no address, it may change at any time. */
	uint64_t address;
	/* At first, the highest value that it has before any reuse. */
	uint32_t value;
	/* By when it had that value, and by when one less. */
	uint64_t change_time, previous_time;
};

void reuse_count_read(struct reuse_count *count, const struct engine_target *target);

#define SIGHTING_BITS 13

/* When each frame's code was first seen. A later one may take an earlier one's slot. */
struct sightings {
	struct sighting {
		uint64_t key, time;
	} slots[1 << SIGHTING_BITS];
};

/* Notes that @frame's code is there @now, and says whether it had been seen by @time. If so, it has
 * been there all the while. */
bool sightings_precede(struct sightings *sightings, const struct engine_frame *frame, uint64_t time,
		       uint64_t now);
