/* Values summed up by name, in memory that does not grow with their number. */
#pragma once

#include "proto/blob_table.h"

struct statistic {
	const char *name;
	uint64_t count;
	double sum, least, most, last;
	/* For durations: of struct bucket, in order. Else NULL. */
	GArray *buckets;
};

struct statistics {
	struct blob_table names;
	/* Of struct statistic, in the order of the names. */
	GArray *each;
};

void statistics_init(struct statistics *statistics);
void statistics_clear(struct statistics *statistics);

/* Passes over a value that is not finite. */
void statistics_add(struct statistics *statistics, const char *name, double value);
/* Also keeps what percentiles need. */
void statistics_add_duration(struct statistics *statistics, const char *name, uint64_t nanoseconds);

/* Looks at each name in turn, so it is for a few. */
bool statistics_have(const struct statistics *statistics, const char *name);

/* The least duration that @share of them do not exceed, to within 0.4%; 0 if there is none. */
uint64_t statistic_percentile(const struct statistic *statistic, double share);

/* Of struct statistic, the greatest sum first. It borrows from @statistics. */
GArray *statistics_rank(const struct statistics *statistics);
