/* Translates a segment's strings and frames into a profile's. */
#pragma once

#include "analysis/profile/profile.h"
#include "analysis/profile/segment.h"

struct frame_merger;

/* @segment must not change while the merger lives. */
struct frame_merger *frame_merger_new(struct profile *profile, const struct segment *segment,
				      bool sums_rare_functions);
void frame_merger_free(struct frame_merger *merger);

uint32_t frame_merger_string(struct frame_merger *merger, uint32_t id);
/* @samples more have that frame. Frame 0 stands in a missing stack, which was truncated for no
 * known cause. */
uint32_t frame_merger_frame(struct frame_merger *merger, uint32_t id, uint64_t samples);
/* For one that the segment need not have. */
uint32_t frame_merger_intern(struct frame_merger *merger, const struct segment_frame *from);
/* Fills all of @frame but its lines. */
void frame_merger_place(struct frame_merger *merger, const struct segment_frame *from,
			struct profile_frame *frame);
