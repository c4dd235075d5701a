/* pprof profiles for a store that takes only so much. */
#pragma once

#include "analysis/output/encoder.h"
#include "analysis/profile/profile.h"

struct pprof_limits {
	/* Past this many, light samples are drawn by lot. The total stays. */
	uint32_t samples;
	/* Locations in a sample. Those in the middle give way to a mark. */
	uint32_t depth;
	/* Sets of labels, each of which a store makes a series. 0 keeps all labels as they are. */
	uint32_t series;
};

/* Leaves out what is not for sharing. Returns the size before compression, and sets @sample_count.
 */
uint64_t pprof_write_within(const struct profile *profile, struct pprof_limits limits,
			    struct encoder *encoder, uint32_t *sample_count);
