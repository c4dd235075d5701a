/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Tells for how long the step may trust what it has read. BPF and the host both compile this.
 *
 * A collection spares all that has run since it began. So a class that a sample has seen stays
 * until the next collection begins, and since Java 20 compiled code does too. That span is an era.
 */
#pragma once

#include "stacks/runtimes/hotspot/state.h"

/* An era lasts a quarter of a second at most, for the sake of methods that are redefined. */
#define HOTSPOT_ERA_SHIFT 28

#ifdef __bpf__
READER_INLINE uint64_t hotspot_now(const struct engine_walk *walk)
{
	return walk->sample.time;
}

READER_INLINE bool hotspot_was_sampled_since(struct engine_walk *walk, uint32_t collections)
{
	return true;
}

/* Whether the last step has looked the cursor up, as its caller. */
READER_INLINE bool hotspot_knows_cursor(struct engine_walk *walk)
{
	const struct hotspot_lookup *lookup = hotspot_lookup_of(walk);
	return walk->steps && lookup->address == walk->cursor.ip && walk->cursor.is_caller;
}
#else
#include "base/clock.h"

static inline uint64_t hotspot_now(const struct engine_walk *walk)
{
	return clock_now();
}

/* Whether the count of collections had this value at the sample already. */
static inline bool hotspot_was_sampled_since(struct engine_walk *walk, uint32_t collections)
{
	struct hotspot_count *seen =
		&hotspot_cache_of(walk)->counts[hotspot_slot(walk->salt, HOTSPOT_COUNTS)];
	uint64_t key = identity_mix(walk->salt, collections);
	if (seen->seal != hotspot_seal(key, seen, sizeof(*seen))) {
		seen->time = clock_now();
		seen->seal = hotspot_seal(key, seen, sizeof(*seen));
	}
	return !walk->sample.is_late || walk->sample.time > seen->time;
}

/* The host's last step may have been one of another stack. */
static inline bool hotspot_knows_cursor(struct engine_walk *walk)
{
	return false;
}
#endif

READER_INLINE void hotspot_find_eras(struct engine_walk *walk, struct engine_source *source)
{
	const struct hotspot_layout *layout = hotspot_layout_of(&walk->instance);
	struct hotspot_state *state = hotspot_state_of(walk);
	bool has_own_time = walk->sample.is_late;
#ifdef __bpf__
	/* Only the host may begin in the middle of a walk. */
	if (walk->steps)
		return;
	has_own_time = true;
#endif
	/* Where nothing more is known, a walk is an era of its own. */
	state->lookup.era = state->class_era =
		has_own_time ? identity_mix(0, walk->sample.time) : 0;
	if (!layout->collections ||
	    !engine_read(source, &state->collections, sizeof(state->collections),
			 layout->collections) ||
	    !hotspot_was_sampled_since(walk, state->collections))
		return;
	state->class_era =
		identity_mix(hotspot_now(walk) >> HOTSPOT_ERA_SHIFT << 32, state->collections);
	if (layout->only_collections_free_code)
		state->lookup.era = state->class_era;
}
