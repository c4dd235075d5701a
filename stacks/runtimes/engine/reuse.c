/* Keeps the times by which a count had risen, and by which code was there. */
#include "stacks/runtimes/engine/reuse.h"

#include "base/clock.h"

bool reuse_count_read(struct reuse_count *count, const struct engine_target *target)
{
	uint32_t value = 0;
	if (count->address &&
	    !target_memory_read(target->fresh_memory, count->address, &value, sizeof(value)))
		return false;
	if (count->address &&
	    (value == count->value || (value < count->value && !count->change_time)))
		return true;
	uint64_t now = clock_now();
	count->previous_time = value == count->value + 1 ? count->change_time : now;
	count->change_time = now;
	count->value = value;
	return true;
}

struct sighting *sightings_note(struct sightings *sightings, const struct engine_frame *frame,
				uint64_t now)
{
	uint64_t key = identity_mix(frame->identity, frame->objects[0]);
	struct sighting *sighting = &sightings->slots[key >> (64 - SIGHTING_BITS)];
	if (sighting->key != key)
		*sighting = (struct sighting){ .key = key, .first_time = now };
	return sighting;
}

bool sightings_span(struct sightings *sightings, const struct engine_frame *frame,
		    const struct reuse_count *count, uint64_t time, uint64_t now)
{
	struct sighting *sighting = sightings_note(sightings, frame, now);
	if (count->value - (uint32_t)sighting->last > 1)
		sighting->first_time = now;
	/* The code was read at some time after the sample, so the count of that time holds. */
	sighting->last = count->value - (time < count->change_time) - (time < count->previous_time);
	return time >= sighting->first_time;
}
