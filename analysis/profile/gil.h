/* Each thread's use of an interpreter's global lock. */
#pragma once

#include "analysis/profile/profile.h"

struct gil_rank {
	uint32_t thread;
	/* All of the thread's weight, and parts of it. That which waits is the state `gil`. */
	uint64_t whole, held, awaited, unknown;
};

/* Of struct gil_rank, for the threads of which anything is known. Whoever held it most is first. */
GArray *rank_gil(const struct profile *profile);
