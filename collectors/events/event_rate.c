/* A token bucket, and a period that follows the hits while the bucket is low. */
#include "collectors/events/event_rate.h"

#include <glib.h>

#include "base/clock.h"

struct event_rate event_rate_start(uint64_t now)
{
	return (struct event_rate){ now, 1, EVENT_SAMPLES_IN_A_BURST };
}

uint64_t event_rate_update(struct event_rate *rate, uint64_t hits, uint64_t samples, uint64_t now)
{
	double seconds = (double)MAX(now - MIN(now, rate->time), 1) / SECOND;
	double earned = seconds * EVENT_SAMPLES_A_SECOND;
	rate->time = now;
	rate->allowance =
		CLAMP(rate->allowance + earned - (double)samples, 0, EVENT_SAMPLES_IN_A_BURST);
	/* If the hits go on like this, the next interval takes what it earns. Only an event that
	 * still has every hit sampled draws on the burst. */
	double affordable = earned + (rate->period == 1 ? rate->allowance : 0);
	uint64_t wanted = (uint64_t)MIN((double)hits / affordable, 1e15) + 1;
	/* It falls by halves, since a pause is often followed by the next burst. */
	rate->period = MAX(wanted, rate->period / 2);
	return rate->period;
}
