/* Walks the calling thread's Python frames. It calls nothing of Python's, and is safe in a signal
 * handler. */
#pragma once

#include "agent/core/appendix.h"
#include "agent/python/own_memory.h"
#include "stacks/runtimes/managed/frames.h"

/* Functions that do not fit go with the next event. */
#define CODES_ROOM (224 << 10)

/* Too large for a stack. Most of its pages are never touched. */
struct walker {
	/* For events.c; first, so that it leads back here. */
	struct appendix appendix;
	uint64_t audience;

	_Atomic bool is_taken;
	uint32_t depth, steps_left;
	bool has_started_again;
	struct managed_walk walk;
	struct managed_source source;

	struct abi_managed_frame frames[ABI_MANAGED_DEPTH];
	_Alignas(uint64_t) uint8_t codes[CODES_ROOM];
};

/* Starts a walk of at most about @depth frames. NULL without an interpreter, or without memory. */
struct walker *walker_take(uint64_t sp, uint32_t depth);
void walker_give_back(struct walker *walker);

/* Leaves the next frame, and its code, in the walk, where the caller counts it. False at the end.
 */
bool walker_next(struct walker *walker);

/* Whether an earlier walk has found frames in the calling thread. */
bool walker_knows_thread(void);
