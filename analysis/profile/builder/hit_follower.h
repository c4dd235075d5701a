/* Gives a profile a part for each metric of a header's kernel events, and sums their hits. */
#pragma once

#include "analysis/profile/events.h"

struct hit_follower;

/* Borrows @scene. */
struct hit_follower *hit_follower_new(const struct event_scene *scene);
void hit_follower_free(struct hit_follower *follower);

/* Before anything else is taken from a header. It may choose the profile's metric. This and
 * hit_follower_add() return NULL, or a few static words on what is wrong with the stream. */
const char *hit_follower_add_parts(struct hit_follower *follower,
				   const Profd__V1__Settings *settings);
/* Once the parts have their sample times. */
void hit_follower_begin(struct hit_follower *follower, const Profd__V1__Settings *settings,
			uint64_t start_time);
const char *hit_follower_add(struct hit_follower *follower, const Profd__V1__HitBatch *batch);

/* At a segment's end; and then at a recording's. */
void hit_follower_settle(struct hit_follower *follower);
void hit_follower_finish(struct hit_follower *follower);
