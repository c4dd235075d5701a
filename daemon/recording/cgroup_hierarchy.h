/* Which of the host's trees of cgroups tells where a sample comes from. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct cgroup_hierarchy {
	/* The first field of its line in /proc/PID/cgroup: 0 for cgroup v2. */
	uint32_t id;
	/* Owned. NULL where the host has no tree mounted. */
	char *mount;
};

/* The one that has most of @cgroups; among equals, one in use: v2, else systemd's v1, else another.
 * Fails where units or some of @cgroups, which ends with NULL, could never match. */
gboolean cgroup_hierarchy_choose(struct cgroup_hierarchy *chosen, bool needs_units,
				 char *const *cgroups, GError **error);
