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

/* False if the process's memory cannot be read, as after its exit. */
bool reuse_count_read(struct reuse_count *count, const struct engine_target *target);

#define SIGHTING_BITS 13

/* When each frame's code was seen. A later one may take an earlier one's slot. */
struct sightings {
	struct sighting {
		uint64_t key, first_time;
		/* What is known of the last time; 0 at first. */
		uint64_t last;
	} slots[1 << SIGHTING_BITS];
};

/* Notes that @frame's code has been found @now. */
struct sighting *sightings_note(struct sightings *sightings, const struct engine_frame *frame,
				uint64_t now);

/* The same for code that can go and come back with its identity, which takes two rises of @count.
 * Says whether it has been there all the while since the sample's @time. */
bool sightings_span(struct sightings *sightings, const struct engine_frame *frame,
		    const struct reuse_count *count, uint64_t time, uint64_t now);
