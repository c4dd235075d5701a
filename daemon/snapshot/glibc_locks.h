/* Reads who holds the glibc lock that a futex call waits for. A futex does not say whose it is, so
 * the call's arguments, the memory around it and the stack must all agree. */
#pragma once

#include <sys/types.h>

#include "daemon/snapshot/named_frames.h"
#include "stacks/arch/registers.h"
#include "stacks/target/memory.h"

enum lock_kind {
	LOCK_NONE,
	LOCK_MUTEX,
	LOCK_RWLOCK,
	/* pthread_join(): the owner is the thread that is to end. */
	LOCK_JOIN,
	/* The kernel has refused a priority-inheritance mutex, as a deadlock or for its dead owner.
	 * glibc then sleeps for good on a word of its own, and forgets the mutex. */
	LOCK_REFUSED,
};

struct glibc_lock {
	enum lock_kind kind;
	/* Of the lock's start. */
	uint64_t address;
	/* In the process's own pid namespace. */
	pid_t owner;
	bool is_timed, is_shared;
	/* The kernel keeps the owner of a priority-inheritance futex, whichever library made it. */
	bool is_vouched_for;
};

/* What a thread with these @registers may wait for, if it is in a futex call. */
struct glibc_lock glibc_lock_read(struct target_memory *memory, const struct registers *registers);

/* Whether a thread with these named @frames, innermost first, does. @library_bytes is how much of
 * its stack the innermost frame's file has, or 0 where that is not known. */
bool glibc_lock_fits_stack(const struct glibc_lock *lock, const GPtrArray *frames, uint64_t sp,
			   uint32_t library_bytes);

/* The id by which glibc knows the thread that has @thread_pointer; 0 for another library's. */
pid_t glibc_thread_id(struct target_memory *memory, uint64_t thread_pointer);
