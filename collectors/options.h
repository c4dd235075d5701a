/* Whom to sample, and how. */
#pragma once

#include <stdint.h>

#include "stacks/target/scope.h"

#define DEFAULT_MAX_DEPTH 1024
#define LARGEST_MAX_DEPTH 8192
#define HIGHEST_FREQUENCY 50000

enum sampling_mode { SAMPLE_CPU_TIME, SAMPLE_WALL_TIME, SAMPLE_NOTHING };

struct kernel_events;

struct sampling_options {
	struct scope scope;
	enum sampling_mode mode;
	/* In hertz; 0 leaves it to the collector. */
	uint32_t frequency;
	/* Sampled beside the timer, or alone with SAMPLE_NOTHING. Resolved; NULL for none. */
	const struct kernel_events *kernel_events;
	uint32_t max_depth;
	bool frame_pointers_only;
	/* In wall mode, also the goroutines and asyncio tasks that no thread is running. */
	bool reads_tasks;
	/* An engine_set: those that are likely to run. */
	uint32_t expected_engines;
	/* Without it, a sample may have only ip, sp and fp. */
	bool keeps_registers;
	/* It feeds the service's history. */
	bool is_history;
	/* Nothing is wanted of blame, and the sink has no members for it. */
	bool is_for_snapshot;
	/* Samples have their origin in place of their fp. Only the bpf collector knows it. */
	bool tells_origins;
	/* That of their cgroups, as /proc/PID/cgroup numbers it. */
	uint32_t cgroup_hierarchy;
};
