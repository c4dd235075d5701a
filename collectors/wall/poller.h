/* Rounds of polls through procfs, for collectors that have no BPF. A waiting thread is read
 * without a stop, and not at all while it has not run. */
#pragma once

#include "collectors/capture.h"

/* For a collector that gets no records from the kernel, and no stacks from a timer. */
struct poller_hooks {
	/* Each poll of a thread. False drops the poll, as after an exec. */
	bool (*saw)(void *data, struct thread *thread, const struct task_status *status);
	/* It runs or waits to, so procfs cannot tell where it is. */
	void (*is_running)(void *data, struct thread *thread);
	void *data;
};

struct poller;

/* Fails where the kernel keeps no clocks for each thread. */
gboolean poller_check(GError **error);

/* @capture has time accounting. @hooks may be NULL, and is copied. */
struct poller *poller_new(struct capture *capture, const struct poller_hooks *hooks);
void poller_free(struct poller *poller);

/* Finds the threads that have run or are new since their last poll, and tells the process table of
 * those that are gone. Returns them, as struct thread, until the next call. A further call in the
 * same round finds only threads that the table has learnt of since. */
const GPtrArray *poller_find_changes(struct poller *poller);

/* Enters all that were found in time accounting, and ends the round. */
void poller_poll_changes(struct poller *poller);
