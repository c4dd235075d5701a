/* What threads wait on, in words, and summed. */
#pragma once

#include "analysis/profile/profile.h"
#include "proto/stream_writer.h"

/* The profile's number for @object; 0 for one of a kind that is not known. @is_bounded keeps the
 * table small, by giving latecomers only their shared names. */
uint32_t profile_intern_wait_object(struct profile *profile,
				    const struct stream_wait_object *object, bool is_bounded);

/* As much of its name as @profile may show; empty for 0. */
const char *profile_wait_object_name(const struct profile *profile, uint32_t id);
/* Such as "futex". @id is not 0. */
const char *profile_wait_object_kind(const struct profile *profile, uint32_t id);

struct wait_object_rank {
	/* The program is a string, which is 0 in a brief profile. */
	uint32_t object, program;
	uint32_t thread_count;
	struct amount amount;
};

/* Of struct wait_object_rank, the longest first. */
GArray *rank_wait_objects(const struct profile *profile);
