/* The goroutines and asyncio tasks of a dump, in groups that have one stack and state. */
#pragma once

#include "daemon/snapshot/snapshot.h"
#include "stacks/runtimes/tasks/reader.h"

struct snapshot_tasks {
	/* Has their frames and state, and their wait reason for its system call. */
	struct snapshot_thread common;
	/* "goroutine" or "asyncio task". Static. */
	const char *kind;
	char *reason;
	/* Of struct listed_task, whose groups are gone; in order of id, and then of name. */
	GArray *members;
};

/* Sets the snapshot's tasks, the smallest group first. Call it once the threads have been read. */
void snapshot_read_tasks(struct snapshot *snapshot);
