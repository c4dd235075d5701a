/* Finds new threads, children and execs through procfs, where the kernel sends no records. */
#pragma once

#include "collectors/ptrace/orphans.h"
#include "collectors/wall/poller.h"

struct discovery {
	struct capture *capture;
	/* NULL unless the scope is made of pids. */
	struct orphans *orphans;
	/* The last pid that the kernel gave out, and when that was first seen. */
	pid_t last_pid;
	uint64_t last_pid_time;
	bool is_searching;
	uint64_t last_full_search;
	/* The last round's changed threads, as references; or NULL. */
	GPtrArray *earlier;
};

void discovery_clear(struct discovery *discovery);

/* Has @poller find this round's changes, those of threads that are new to the table included. */
void discovery_find_changes(struct discovery *discovery, struct poller *poller);

/* Follows a new name or an exec that @status shows. False where @thread is not to be read now. */
bool discovery_follow(struct discovery *discovery, struct thread *thread,
		      const struct task_status *status);
