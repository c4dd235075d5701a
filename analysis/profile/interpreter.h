/* What an interpreter does besides running the program: its global lock, and its collector. */
#pragma once

#include "analysis/profile/profile.h"

#define GARBAGE_COLLECTION "[garbage collection]"

struct gil_rank {
	uint32_t thread;
	/* All of the thread's weight, and parts of it. That which waits is the state `gil`. */
	uint64_t whole, held, awaited, unknown;
};

/* Of struct gil_rank, for the threads of which anything is known. Whoever held it most is first. */
GArray *rank_gil(const struct profile *profile);

struct collection_time {
	/* Of the running threads: their weight under GARBAGE_COLLECTION, and all of it. */
	uint64_t collecting, running;
};

struct collection_time sum_garbage_collection(const struct profile *profile);
