/* What the weights of another tool's profile measure. Such a profile has no times of samples. */
#pragma once

#include "analysis/profile/profile.h"

#define FOREIGN_NAME_SIZE 64

struct foreign_measure {
	/* "pprof" or "folded"; NULL where there is no such profile. */
	const char *format;
	/* As the file has them, made printable: the sample type, the unit of the weights, and the
	 * type that counts beside it. That is empty where the file has none. */
	char type[FOREIGN_NAME_SIZE], unit_name[FOREIGN_NAME_SIZE], counted[FOREIGN_NAME_SIZE];
	/* The file's other sample types, as a list for people. */
	char other_types[4 * FOREIGN_NAME_SIZE];
	enum metric_unit unit;
	/* The weight of one sample, where the file tells it; else 0. */
	uint64_t period;
	/* Made from the above by profile_set_foreign(). */
	struct metric metric;
};

/* Once @profile has been built, as if from samples. */
void profile_set_foreign(struct profile *profile, const struct foreign_measure *measure);

/* As pprof would name what the weights measure, such as "cpu". For a profile of any origin. */
const char *profile_sample_type(const struct profile *profile);
/* "nanoseconds", "bytes", "count", or another tool's own unit. */
const char *profile_unit_name(const struct profile *profile);
