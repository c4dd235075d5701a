/* Whom to sample, and how. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define DEFAULT_MAX_DEPTH 1024
#define LARGEST_MAX_DEPTH 8192
#define HIGHEST_FREQUENCY 50000

enum scope_kind { SCOPE_PROCESSES, SCOPE_CGROUP, SCOPE_ALL };

struct scope {
	enum scope_kind kind;
	/* These, with all their descendants. */
	const pid_t *pids;
	unsigned pid_count;
	/* The one pid is profd's own child, which counts from its exec on. */
	bool starts_at_exec;
	/* A folder of the cgroup2 file system; those below it count too. */
	const char *cgroup;
	/* Of all those, only what the user @owner may see, and nothing of the kernel. Only the bpf
	 * collector can see to that. */
	bool is_for_owner;
	uid_t owner;
};

enum sampling_mode { SAMPLE_CPU_TIME, SAMPLE_WALL_TIME, SAMPLE_NOTHING };

struct sampling_options {
	struct scope scope;
	enum sampling_mode mode;
	/* In hertz; 0 leaves it to the collector. */
	uint32_t frequency;
	uint32_t max_depth;
	bool frame_pointers_only;
	/* Without it, a sample may have only ip, sp and fp. */
	bool keeps_registers;
	/* Samples have their origin in place of their fp. Only the bpf collector knows it. */
	bool tells_origins;
	/* That of their cgroups, as /proc/PID/cgroup numbers it. */
	uint32_t cgroup_hierarchy;
};
