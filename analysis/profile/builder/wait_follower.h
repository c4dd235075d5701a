/* Joins the samples of each single wait, and keeps the longest waits of each row for the profile.
 */
#pragma once

#include "analysis/profile/events.h"

struct wait_follower;

/* Borrows @scene, and follows its changes. */
struct wait_follower *wait_follower_new(const struct event_scene *scene);
void wait_follower_free(struct wait_follower *follower);

/* A recording starts, whose time counts from @start on its own clock. */
void wait_follower_begin(struct wait_follower *follower, uint64_t start, uint64_t period);
/* @sample has been tallied at @place. */
void wait_follower_add(struct wait_follower *follower, const struct stream_sample *sample,
		       struct tally_place place);
/* A new array for tallies_settle(). Its pointers hold until the next call on @follower. */
GPtrArray *wait_follower_places(struct wait_follower *follower);
/* After those have been settled. */
void wait_follower_restart(struct wait_follower *follower);
/* After the tallies are settled: moves all waits to the profile. The recording's time has been
 * counted until @end. */
void wait_follower_finish(struct wait_follower *follower, uint64_t end);
