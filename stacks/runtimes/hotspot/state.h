/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What HotSpot's step keeps from one turn to the next. BPF and the host both compile this. */
#pragma once

#include "stacks/runtimes/hotspot/sites.h"

enum hotspot_phase { HOTSPOT_FINDS_OWN, HOTSPOT_PROPOSES, HOTSPOT_PROVES };

/* Ways to find a caller, in the order in which they are tried. */
enum hotspot_attempt {
	BY_RULE,
	/* The frame pointer may be that of a frame further up, so the call must be of this blob. */
	BY_FRAME_POINTER,
	BY_FRAME_SIZE,
	/* The first word on the stack that returns from a call of this blob. */
	BY_SEARCH,
};

struct __attribute__((may_alias)) hotspot_state {
	struct hotspot_lookup lookup;
	uint32_t phase, attempt, searched;
	/* As lookup.era, for classes; and the count from which it comes. */
	uint32_t class_era, collections;
	/* The frame to leave is a stub that deoptimises, or one that this stub has pushed. */
	bool is_unpacking;
	/* Its callee is such a pushed frame. So it may be one that has all but its position. */
	bool may_lack_position;
	/* That of the frame to leave. */
	struct hotspot_site own;
	struct hotspot_rule rule;
	struct cursor caller;
	/* A caller that is not interpreted has this stack pointer, if it is the higher one. */
	uint64_t given_sp;
	/* An interpreted frame's slots. */
	uint64_t method, pool_cache, bytecode;
	struct hotspot_known_method known;
};

_Static_assert(sizeof(struct hotspot_state) <= sizeof(((struct engine_walk *)0)->scratch),
	       "it fits");

READER_INLINE struct hotspot_state *hotspot_state_of(struct engine_walk *walk)
{
	return (struct hotspot_state *)walk->scratch;
}

READER_INLINE struct engine_frame *hotspot_add_frame(struct engine_walk *walk,
						     enum hotspot_frame_kind kind)
{
	struct engine_frame *frame = &walk->frames[walk->count++ % FRAMES_OF_A_STEP];
	*frame = (struct engine_frame){ .identity = hotspot_marker_identity(kind), .kind = kind };
	return frame;
}
