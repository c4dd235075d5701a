/* Follows a stream's events, and hands each to the observers that sum it into the profile. */
#pragma once

#include "analysis/profile/events.h"

struct event_follower;

/* Borrows @scene, and follows its changes. */
struct event_follower *event_follower_new(const struct event_scene *scene);
void event_follower_free(struct event_follower *follower);

/* Returns NULL, or a few static words on what is wrong with @batch. */
const char *event_follower_add(struct event_follower *follower, const Profd__V1__EventBatch *batch);
void event_follower_settle(struct event_follower *follower);
/* After the settling: the scene has a new segment. */
void event_follower_restart(struct event_follower *follower);
