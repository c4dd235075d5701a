/* A heap's live objects by class, each class with the path from a root that keeps most of it. */
#pragma once

#include "analysis/profile/runtime/heap_graph.h"

/* Stands in a path for the steps that were left out of a very long one. */
#define HEAP_PATH_GAP UINT32_MAX

struct heap_class {
	/* The number of a struct managed. */
	uint32_t class;
	uint64_t objects, bytes;

	/* The bytes that the path leads to. 0 if no root reaches any: then there is no path. */
	uint64_t path_bytes;
	/* A number of the profile's strings: what holds the path's first object. */
	uint32_t holder;
	/* Of uint32_t: the classes from there to this one. None stands twice, so a list or a tree
	 * is one step. */
	GArray *path;
};

/* Leaves the pid and is_whole to the caller. */
struct heap_snapshot *heap_snapshot_new(struct heap_graph *graph);

/* The name of a step of a path. */
const char *heap_step_name(const struct profile *profile, uint32_t step);
