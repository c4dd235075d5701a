/* What the event sampler's own files share. */
#pragma once

#include "collectors/perf/event_sampler.h"
#include "collectors/perf/event_source.h"

struct event_sampler {
	const struct scope *scope;
	struct event_source sources[MOST_KERNEL_EVENTS];
	unsigned source_count;
	/* Both NULL where all sources are probes on threads. */
	struct ring_pair rings;
	/* NULL without system calls. Its events are the struct cpu_event in @call_events. */
	struct call_tracker *calls;
	GArray *call_events;
	/* NULL without probes, and where those are on the CPUs. */
	struct probe_threads *probes;
	/* Where the events are on the CPUs: a cgroup's descriptor or EVERY_TASK, and for each CPU
	 * an idle event that ends with it. Else that is empty. */
	int cgroup;
	GArray *sentinels;
	bool may_miss_threads;

	struct capture *capture;
	guint timeout, turn_count;
	struct probe_costs *costs;
	struct probed_code *probed_code;
	/* By source: the stacks that the kernel has copied. */
	uint64_t copy_counts[MOST_KERNEL_EVENTS];
};

/* In event_placement.c: opens the sources of @options on the scope's threads or on the CPUs. */
gboolean event_sampler_place(struct event_sampler *sampler, const struct sampling_options *options,
			     GError **error);
/* Opens them again on CPUs that have come online: events on a CPU end when it goes offline. */
void event_sampler_cover_cpus(struct event_sampler *sampler);
