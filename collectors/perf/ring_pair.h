/* The rings of the kernel's events. */
#pragma once

#include "collectors/perf/perf_ring.h"

/* Where the fine rungs write, and where the coarse ones do. */
struct ring_pair {
	struct perf_rings *fine, *coarse;
	uint32_t copy_size;
	/* Whose readers both have. */
	struct event_sampler *sampler;
};

/* Has the pair's sampler read them. @rings must stay where it is. */
void ring_pair_start(struct ring_pair *rings, struct capture *capture);
void ring_pair_clear(struct ring_pair *rings);
