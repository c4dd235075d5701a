/* The two hashes by which stacks are told apart. docs/crashes.md says what goes into them. */
#pragma once

#include "daemon/snapshot/snapshot.h"

#define STACK_HASH_LENGTH 16

struct stack_hash {
	char text[STACK_HASH_LENGTH + 1];
};

struct stack_hashes {
	struct stack_hash offset_free, offset_rich;
};

/* A stack that has overflowed counts by its recursion alone, since the call at which it ran out
 * changes from run to run. */
struct stack_hashes stack_hashes_of(const struct snapshot_thread *thread);

/* One hash for many, whatever their order. It sorts @hashes. */
struct stack_hash stack_hash_combine(struct stack_hash *hashes, size_t count);
