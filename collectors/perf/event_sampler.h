/* The kernel's events under the perf collector. They have rings of their own, and rely on the
 * collector for the records of processes. */
#pragma once

#include "collectors/perf/event_source.h"

struct event_sampler;

/* @options have kernel events, and must outlive it. */
struct event_sampler *event_sampler_open(const struct sampling_options *options, GError **error);
/* Before its capture goes. */
void event_sampler_free(struct event_sampler *sampler);

/* Once the process table has read the scope. */
void event_sampler_start(struct event_sampler *sampler, struct capture *capture);
/* Takes no more hits, and passes on those that it has and the totals. */
void event_sampler_stop(struct event_sampler *sampler);

/* Has the pair's sampler read them. @rings must stay where it is. */
void ring_pair_start(struct ring_pair *rings, struct capture *capture);
void ring_pair_clear(struct ring_pair *rings);
