/* A broker's readers (stacks/target/closed_memory.h), of which no user can take all. */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "daemon/job.pb-c.h"

#define MOST_READERS 256

/* Starts as zeros. */
struct readers {
	unsigned count;
	/* The pidfd of each that may still live, and whose share it takes. */
	struct pollfd lives[MOST_READERS];
	uid_t accounts[MOST_READERS];
	pid_t pids[MOST_READERS];
};

/* Whose share the reader of @pid takes; READER_NO_ACCOUNT where that process is gone. */
uid_t readers_find_account(pid_t pid);

/* Kills readers, the largest first, until no account has more than half of what the others have
 * left of @most bytes. */
void readers_limit_memory(struct readers *readers, uint64_t most);

/* Starts one for @pid, on behalf of the broker's @own job. Gives its socket, or -1 with errno set.
 */
int readers_start(struct readers *readers, const Profd__Worker__Job *own, pid_t pid,
		  uint64_t engine_address);
