/* Where the time of Python, Java and Node.js goes, besides the program's compiled code. */
#pragma once

#include "analysis/profile/profile.h"

enum runtime_work {
	WORK_COLLECTION,
	WORK_COMPILATION,
	WORK_VM_OPERATION,
	WORK_BYTECODE,
	WORK_COUNT
};

struct runtime_time {
	/* Of the running threads: all of their weight, and parts of it that do not overlap. */
	uint64_t running, parts[WORK_COUNT];
};

struct runtime_time sum_runtime_time(const struct profile *profile);

/* The weight whose innermost function has TRAIT_GUESS, and the part of that which is Java's. */
struct guessed_weight {
	uint64_t all, in_java;
};

struct guessed_weight sum_guessed_weight(const struct profile *profile);
