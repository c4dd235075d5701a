/* Counts a profile's truncated stacks, and its frames with and without a name. */
#pragma once

#include "analysis/profile/profile.h"

/* Adds @samples whose stacks hold @frame. Its lines are not read. */
void name_coverage_add(struct profile *profile, const struct profile_frame *frame,
		       bool is_outermost, uint64_t samples);

/* Counts anew from the rows, after some have lost samples. Their stacks must have all callers. */
void name_coverage_retake(struct profile *profile);

/* The weights of the rows, by whether their innermost frame has a name. A few unnamed frames on
 * top of many named ones can hold all of the time. Unless NULL, @unnamed_by_mapping gets that part
 * of the weights. */
struct name_coverage name_coverage_of_self(const struct profile *profile,
					   double *unnamed_by_mapping);

struct unnamed_code {
	uint32_t mapping;
	/* Of all sampled frames, and of all self weight. */
	double share, self_share;
};

/* Of struct unnamed_code, by the greater of its shares, the greatest first. */
GArray *rank_unnamed_code(const struct profile *profile);
