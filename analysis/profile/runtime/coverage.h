/* How often each source line ran. */
#pragma once

#include "analysis/profile/runtime/reading.h"

struct covered_line {
	uint32_t line;
	uint64_t hits;
};

/* The instances of a generic method count as one. */
struct covered_method {
	const char *name;
	uint32_t first_line, last_line;
	/* Its calls; where the runtime gave none, the hits of its first line. */
	uint64_t hits;
};

struct covered_file {
	const char *path;
	/* Of the structs above, in the order of the source. */
	GArray *lines, *methods;
	uint32_t hit_lines, hit_methods;
};

event_taker coverage_take;

/* Of struct covered_file, in the order of their paths. It borrows from @profile. */
GArray *coverage_by_file(const struct profile *profile);
