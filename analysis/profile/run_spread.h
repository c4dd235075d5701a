/* One figure over the runs of two sides, summed up so that a disturbed run has no say.
 * docs/viewing.md explains the rules; the page's spread.js has the same. */
#pragma once

#include <stddef.h>

struct run_values {
	double *each;
	/* At least 1. */
	size_t count;
};

struct run_spread {
	double means[2];
	/* Of the difference between the means; and its degrees of freedom. */
	double variance, freedom;
	unsigned outlier_count;
};

/* Sorts and changes the values. */
struct run_spread run_spread_find(const struct run_values sides[2]);
