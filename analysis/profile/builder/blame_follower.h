/* Logs the waits of each recording that tells of wakes, and makes the metric blame at its end. */
#pragma once

#include "analysis/profile/events.h"

struct blame_follower;

/* Borrows @scene, and follows its changes. */
struct blame_follower *blame_follower_new(const struct event_scene *scene);
void blame_follower_free(struct blame_follower *follower);

/* A recording with @settings begins, in the scene's new segment. */
void blame_follower_begin(struct blame_follower *follower, const Profd__V1__Settings *settings);
/* Before the scene's segment is dropped, and once it has a new one. */
void blame_follower_end_segment(struct blame_follower *follower);
void blame_follower_restart(struct blame_follower *follower);
/* The recording ends. What follows before the next begins is left out. */
void blame_follower_finish(struct blame_follower *follower);

/* The first takes each checked sample, and the second what the filter's times leave of it. */
const char *blame_follower_see(struct blame_follower *follower, const struct stream_sample *sample);
void blame_follower_count(struct blame_follower *follower, const struct stream_sample *sample);
/* For a packet of wakes, or one that the segment has taken. Like the first above, it returns NULL
 * or a few static words on what is wrong. */
const char *blame_follower_add(struct blame_follower *follower, const Profd__V1__Packet *packet);
