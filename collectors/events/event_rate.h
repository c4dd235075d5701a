/* Chooses how many hits of an event each sample stands for, so that samples come at a bounded rate.
 * A burst is allowed for, so every hit of a rare event is sampled. */
#pragma once

#include <stdint.h>

/* For each event: the lasting rate, and the samples that may come on top of it at once. */
#define EVENT_SAMPLES_A_SECOND 2000
#define EVENT_SAMPLES_IN_A_BURST 4000

struct event_rate {
	uint64_t time, period;
	/* The samples that are left of the burst. */
	double allowance;
};

struct event_rate event_rate_start(uint64_t now);

/* Takes the @hits and the @samples since the last call. Returns the mean period from now on, which
 * is 1 for every hit. The caller must not take exactly each so-manyth hit: a loop may be in step.
 */
uint64_t event_rate_update(struct event_rate *rate, uint64_t hits, uint64_t samples, uint64_t now);
