/* Waits, for a bounded time, until the threads of a snapshot have shown their stacks. */
#pragma once

#include "collectors/collector.h"
#include "daemon/snapshot/snapshot.h"

struct thread_wait {
	/* Private. */
	struct sink sink;
	struct snapshot *snapshot;
	/* The ids of the threads that have no stack yet. */
	GHashTable *awaited;
	uint64_t patience;
	/* Asked at each poll about each of those. True ends the wait for it. */
	bool (*is_done_with)(struct snapshot *snapshot, pid_t tid);
	/* Whether a thread stays awaited after a sample that has none of its own frames. */
	bool needs_user_frames;
};

/* Runs GLib's default main context until no thread is awaited, or the patience ends. */
void thread_wait_run(struct thread_wait *wait);

/* The same while @collector, which is open, gives each awaited thread a sample. */
void thread_wait_sample(struct thread_wait *wait, struct collector *collector);
