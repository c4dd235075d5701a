/* Replaces outliers, and then takes Yuen's test with only the slow end winsorized: a busy machine
 * slows runs down, and never speeds one up. */
#include "analysis/profile/run_spread.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/profile/order.h"

/* An outlier lies beyond both sides' medians by this many typical deviations, and by this share. */
#define OUTLIER_DEVIATIONS 6
#define OUTLIER_SHARE 0.25
/* Of so many runs, the slowest counts as the next. */
#define RUNS_FOR_A_SLOW_ONE 4

static int compare_values(const void *first, const void *second)
{
	return COMPARE(*(const double *)first, *(const double *)second);
}

static void sort(struct run_values values)
{
	qsort(values.each, values.count, sizeof(*values.each), compare_values);
}

static size_t middle(struct run_values values)
{
	return (values.count - 1) / 2;
}

/* Of sorted sides. A single deviation may be the outlier's own, so it gives 0. */
static double typical_deviation(const struct run_values sides[2])
{
	g_autofree double *each = g_new(double, sides[0].count + sides[1].count);
	struct run_values deviations = { each, 0 };
	for (const struct run_values *side = sides; side < sides + 2; side++)
		for (size_t i = 0; i < side->count; i++)
			if (i != middle(*side))
				each[deviations.count++] =
					fabs(side->each[i] - side->each[middle(*side)]);
	sort(deviations);
	return deviations.count > 1 ? each[middle(deviations)] : 0;
}

/* A run that is like the other side stays: a figure with two usual values must keep its spread. */
static unsigned replace_outliers(const struct run_values sides[2])
{
	sort(sides[0]);
	sort(sides[1]);
	double medians[] = { sides[0].each[middle(sides[0])], sides[1].each[middle(sides[1])] };
	double low = MIN(medians[0], medians[1]), high = MAX(medians[0], medians[1]);
	double reach = OUTLIER_DEVIATIONS * typical_deviation(sides);
	low -= MAX(reach, OUTLIER_SHARE * low);
	high += MAX(reach, OUTLIER_SHARE * high);
	unsigned count = 0;
	for (size_t side = 0; side < 2; side++) {
		for (size_t i = 0; i < sides[side].count; i++) {
			double *value = &sides[side].each[i];
			if (*value < low || *value > high) {
				*value = medians[side];
				count++;
			}
		}
	}
	return count;
}

struct run_spread run_spread_find(const struct run_values sides[2])
{
	struct run_spread spread = { .outlier_count = replace_outliers(sides) };
	double squares = 0, inverse_counts = 0;
	for (size_t side = 0; side < 2; side++) {
		sort(sides[side]);
		const double *each = sides[side].each;
		size_t count = sides[side].count, kept = count - count / RUNS_FOR_A_SLOW_ONE;
		double sum = 0;
		for (size_t i = 0; i < count; i++)
			sum += each[MIN(i, kept - 1)];
		spread.means[side] = sum / (double)count;
		for (size_t i = 0; i < count; i++)
			squares += pow(each[MIN(i, kept - 1)] - spread.means[side], 2);
		spread.freedom += (double)kept - 1;
		inverse_counts += 1 / (double)kept;
	}
	spread.variance = spread.freedom > 0 ? squares / spread.freedom * inverse_counts : 0;
	return spread;
}
