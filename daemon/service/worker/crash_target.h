/* A crashed process as root sees it: whose it is, and what its reporter may be given of it. */
#pragma once

#include "stacks/target/broker.h"

#include <sys/types.h>

struct crash_target {
	pid_t pid;
	/* Whom its reporter runs as. It is root only where the process has no other user. */
	uid_t uid;
	gid_t gid;
	/* Whose share of the folder it takes: for a user's container, that user's. */
	uid_t account;
	/* Whether @uid may read the process anyway, and so its report. */
	bool is_users_own;
	/* The second is its /proc/PID/mem, for reading. */
	int pidfd, memory, agent_memory;
};

/* False where the process is gone, or has no agent. The descriptors are never closed. */
bool crash_target_open(pid_t pid, struct crash_target *target);

/* False once the pid may be another process's, or the process has gained rights. */
bool crash_target_is_unchanged(const struct crash_target *target);

/* A broker_request_handler. With root's rights it opens only the target's list of mappings, its
 * root folder and the ELF files that it has mapped; all else with those of its user. */
int crash_target_handle_request(const void *target, const struct broker_request *request, int root);
