/* Which thread of a snapshot waits for which, through a lock or a join. */
#pragma once

#include "daemon/snapshot/glibc_locks.h"

struct snapshot;

enum owner_state {
	OWNER_IS_THREAD,
	/* It has exited, or only the parent of a fork had it. */
	OWNER_IS_GONE,
	/* Either that, or it is the first thread, which a fork has given a new id. */
	OWNER_IS_GONE_OR_FIRST,
	/* A shared lock's owner is no thread of this process. */
	OWNER_IS_ELSEWHERE,
};

struct lock_wait {
	struct glibc_lock lock;
	/* NULL unless the lock lies in a file's data. */
	const struct named_frame *variable;
	enum owner_state owner_state;
	/* As the snapshot numbers threads; but for OWNER_IS_THREAD, as the lock does. */
	pid_t owner;
	/* The thread has not run from before its stack was read until after all locks were. So all
	 * such waits held at one instant. */
	bool is_certain;
};

/* Reads the locks, as soon after the stacks as can be. */
void lock_owners_read(struct snapshot *snapshot);
/* Once frames have names: drops the waits that their stacks do not bear out. */
void lock_owners_confirm(struct snapshot *snapshot);
