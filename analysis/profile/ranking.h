/* Sums a profile by function, line, module, program, thread, state or wait. Each ranking is a new
 * GArray of struct rank, with the greatest self time first. */
#pragma once

#include "analysis/profile/profile.h"

struct wait {
	uint32_t state;
	/* A string: the system call, or else the kernel function that sleeps; 0 if unknown,
	 * and for the GIL. */
	uint32_t call;
	/* The innermost function of the user's, failing that a library's; 0 if there is none. */
	uint32_t function;
};

struct rank {
	union {
		/* A function has no file and line here. */
		struct profile_line place;
		/* A thread, a state, or the string that names a module or a program. */
		uint32_t number;
		struct wait wait;
	};
	/* A place that was only ever seen inlined. */
	bool is_inlined;
	/* A place that was ever seen with TRAIT_COMPILED. */
	bool is_compiled;
	/* A place's total counts each sample once, however often the place is in its stack.
	 * For all but places it equals the self time. */
	struct amount self, total;
	/* The part of a place's self weight that has TRAIT_GUESS. */
	uint64_t guessed_weight;
};

/* All processes of one name are one program. */
enum rank_subject { BY_FUNCTION, BY_LINE, BY_MODULE, BY_PROGRAM, BY_THREAD, BY_STATE, BY_WAIT };

GArray *rank_profile(const struct profile *profile, enum rank_subject by);

/* For g_free(). By the number of the row: where it waits, as BY_WAIT has it. */
struct wait *find_row_waits(const struct profile *profile);

/* By stack, to be freed: the function that a wait there would have. */
uint32_t *find_own_functions(const struct profile *profile);

void ranking_sort_by_total(GArray *ranking);
