/* Proves from a thread's whole stack that it may call dlopen() where it stands. */
#pragma once

#include "collectors/inject/target.h"

/* Why a thread cannot be borrowed now. */
enum obstacle {
	OBSTACLE_NONE,
	OBSTACLE_UNKNOWN_FRAMES,
	OBSTACLE_LOADER,
	OBSTACLE_ALLOCATOR,
	OBSTACLE_LIBC,
	OBSTACLE_SIGNAL_HANDLER,
	OBSTACLE_OTHER_STACK,
	OBSTACLE_SMALL_STACK,
	OBSTACLE_RESTARTABLE_SEQUENCE,
	OBSTACLE_TRANSFER,
	OBSTACLE_TIMEOUT,
	OBSTACLE_KERNEL,
	OBSTACLE_LOADER_LOCK,
	OBSTACLE_TRACER,
	OBSTACLE_COUNT,
};

typedef struct safe_points safe_points;

/* Does the slow reading, so that a stop need not. @target must outlive it. */
struct safe_points *safe_points_new(struct inject_target *target);
void safe_points_free(struct safe_points *points);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(safe_points, safe_points_free)

/* @thread is stopped; or it is blocked, and has only the registers that procfs gives. */
enum obstacle safe_points_check(struct safe_points *points, const struct borrowed_thread *thread);
