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
	return walk->time;
}

READER_INLINE bool hotspot_was_sampled_since(struct engine_walk *walk, uint32_t collections)
{
	return true;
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
	return !walk->is_late || walk->time > seen->time;
}
#endif

READER_INLINE void hotspot_find_eras(struct engine_walk *walk, struct engine_source *source)
{
	const struct hotspot_layout *layout = hotspot_layout_of(&walk->instance);
	struct hotspot_state *state = hotspot_state_of(walk);
	bool has_own_time = walk->is_late;
#ifdef __bpf__
	/* Only the host may begin in the middle of a walk. */
	if (walk->steps)
		return;
	has_own_time = true;
#endif
	/* Where nothing more is known, a walk is an era of its own. */
	state->lookup.era = state->class_era = has_own_time ? identity_mix(0, walk->time) : 0;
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
