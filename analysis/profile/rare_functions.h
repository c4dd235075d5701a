/* Keeps a closing summary's memory flat where an interpreter makes functions without end. Past some
 * thousands, a further one needs enough samples in one segment, or else counts among the rare. */
#pragma once

#include "analysis/profile/profile.h"
#include "analysis/profile/segment.h"

/* Whether @profile keeps the interpreted function of @line, which has had @samples in @segment. */
bool rare_functions_admit(struct profile *profile, const struct segment *segment,
			  const struct segment_line *line, uint64_t samples);

/* The frame that stands for all others. */
uint32_t rare_functions_frame(struct profile *profile);
