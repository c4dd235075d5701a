/* What threads wait on, in words, and summed. */
#pragma once

#include "analysis/profile/profile.h"
#include "proto/stream_writer.h"

struct filter;

/* @object with no peer, if that may be a process that @filter leaves out. @filter may be NULL. */
struct stream_wait_object wait_object_filtered(const struct stream_wait_object *object,
					       const struct filter *filter);

/* The profile's number for @object; 0 for one of a kind that is not known. @is_bounded keeps the
 * table small, by giving latecomers only their shared names. Its names for exports have only a peer
 * that @filter keeps. */
uint32_t profile_intern_wait_object(struct profile *profile,
				    const struct stream_wait_object *object,
				    const struct filter *filter, bool is_bounded);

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
