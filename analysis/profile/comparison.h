/* Two profiles side by side: each function's change, and whether chance could explain it. */
#pragma once

#include "analysis/profile/call_tree.h"
#include "analysis/profile/runs.h"

enum side { BEFORE, AFTER, SIDE_COUNT };

/* What is held equal between the two sides. */
enum basis { BASIS_AMOUNT, BASIS_RATE, BASIS_SHARE };

/* The error of a timer that is right on average, as a share of what it measures. */
#define TIMER_ERROR 0.005
/* Sets how many standard errors of the spread between runs count as noise. With this, runs of one
 * program seem to have grown about twice in a hundred times. */
#define SPREAD_ODDS 12
/* With fewer degrees of freedom, Student's t would call even a doubling noise. */
#define LEAST_FREEDOM 3

struct comparison_side {
	const struct profile *profile;
	const struct runs *runs;
	/* By row. A variance is that of a weight whose samples came independently. */
	uint32_t *nodes;
	double *variances;
	/* Puts this side's weights in the other's terms. */
	double scale;
	/* The weight if every tick had hit, or 0 where there is no such bound; and one tick's. */
	double capacity, tick;
};

struct change {
	/* Scaled, and without what outliers and the slowest runs have added. */
	double before, after;
	/* Chance alone moves a figure by up to this much. */
	double noise;
	unsigned outlier_count;
};

struct function_change {
	uint32_t function;
	struct change self, total;
	/* One callee has nearly the same samples, and so tells the same story more closely. */
	bool is_mere_caller;
};

typedef struct comparison {
	struct call_tree *tree;
	struct comparison_side sides[SIDE_COUNT];
	enum basis basis;
	/* The standard errors that count as noise. More functions need more. */
	double standard_errors;
	uint32_t judged_count;
	struct change whole;
	/* Of struct function_change. */
	GArray *functions;
} comparison;

/* Borrows the profiles, which have one metric, and their @runs. Profiles of events must be timed.
 */
struct comparison *comparison_new(const struct profile *before, const struct profile *after,
				  const struct runs *const runs[SIDE_COUNT], enum basis basis);
void comparison_free(struct comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(comparison, comparison_free)

/* Changes beyond noise first, and then the greatest first; by total, mere callers wait. */
void comparison_sort(struct comparison *comparison, bool by_total);

/* The share of its side that a run would have if all runs were alike. */
double comparison_share_of_run(const struct comparison *comparison, enum side side, guint index);

static inline guint comparison_run_count(const struct comparison *comparison, enum side side)
{
	return comparison->sides[side].runs->each->len;
}

/* The degrees of freedom of the spread between runs; 0 where each side has one. */
static inline guint comparison_freedom(const struct comparison *comparison)
{
	return comparison_run_count(comparison, BEFORE) + comparison_run_count(comparison, AFTER) -
	       SIDE_COUNT;
}

static inline double change_size(struct change change)
{
	return change.after - change.before;
}

static inline bool change_is_noise(struct change change)
{
	return ABS(change_size(change)) <= change.noise;
}

/* Whether @change is beyond noise and a growth by more than @share. A function must also have
 * grown by enough of the whole to matter. */
bool comparison_exceeds(const struct comparison *comparison, struct change change, double share);
