/* The kernel's events under the perf collector. They have rings of their own, and rely on the
 * collector for the records of processes. */
#pragma once

#include "collectors/perf/perf_ring.h"

struct event_sampler;

/* @options have kernel events, and must outlive it. */
struct event_sampler *event_sampler_open(const struct sampling_options *options, GError **error);
/* Before its capture goes. */
void event_sampler_free(struct event_sampler *sampler);

/* Once the process table has read the scope. */
void event_sampler_start(struct event_sampler *sampler, struct capture *capture);
/* Takes no more hits, and passes on those that it has and the totals. */
void event_sampler_stop(struct event_sampler *sampler);

/* Where its probes were hit. It lives as long as @sampler. */
struct probed_code *event_sampler_probed_code(const struct event_sampler *sampler);
