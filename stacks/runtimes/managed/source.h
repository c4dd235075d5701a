/* The host's way to a thread that stands still, for the readers. */
#pragma once

#include <sys/types.h>

#include "stacks/runtimes/managed/frames.h"
#include "stacks/target/memory.h"

#define STATE_GUESSES 4096

struct managed_source {
	struct target_memory *memory;
	/* For a thread whose thread pointer is not known: its id in its own pid namespace. */
	pid_t own_tid;
	/* STATE_GUESSES of them. A search notes all that it passes, or many threads would each
	 * search the whole list. */
	uint64_t *guesses;
};

bool managed_read(struct managed_source *source, void *to, uint64_t size, uint64_t address);
bool managed_is_own_thread(struct managed_source *source, const struct managed_walk *walk,
			   uint64_t state, uint64_t thread_pointer);

/* What was last seen as the thread's state, or as that of another. */
uint64_t managed_guess_state(const struct managed_source *source, const struct managed_walk *walk);
