/* docs/viewing.md explains the model of noise; the page's noise.js has the same formula. */
#include "analysis/profile/comparison.h"

#include <math.h>

#include "analysis/profile/foreign.h"
#include "analysis/profile/order.h"
#include "analysis/profile/run_spread.h"

/* Of any function of an unchanged program being called changed. */
#define FALSE_ALARM_CHANCE 0.01
/* A smaller growth, as a share of the whole, passes a gate however steep it is. */
#define LEAST_GROWTH 0.01
#define NEARLY_ALL 0.95

struct estimate {
	double weight, variance;
	/* Of double, or NULL: from each run that has any, its weight scaled up to the whole side.
	 */
	GArray *runs;
};

static void estimate_add(struct estimate *to, struct estimate more)
{
	to->weight += more.weight;
	to->variance += more.variance;
}

static double *find_variances(const struct profile *profile)
{
	double *variances = g_new0(double, profile->rows.count + 1);
	if (profile->metric->events) {
		for (guint i = 0; i < profile->sample_times.moments->len; i++) {
			const struct moment *moment =
				sample_times_moment(&profile->sample_times, i);
			if (!moment->is_exact)
				variances[moment->row] += pow((double)moment->weight, 2);
		}
		/* What no hit stands for is as uncertain as one hit of that weight. */
		for (uint32_t id = 1; profile->hits && id <= profile->rows.count; id++) {
			struct amount amount = profile_row(profile, id).amount;
			if (!amount.samples)
				variances[id] = pow((double)amount.weight, 2);
		}
		return variances;
	}
	/* Another tool's counts may be scaled up, as those of a sampled heap are. */
	double period = profile->foreign ? (double)profile->foreign->period : 0;
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct amount amount = profile_row(profile, id).amount;
		double weight = (double)amount.weight;
		variances[id] = weight * MAX(weight / (double)MAX(amount.samples, 1), period);
	}
	return variances;
}

static struct comparison_side make_side(struct call_tree *tree, const struct profile *profile,
					const struct runs *runs)
{
	struct comparison_side side = { .profile = profile,
					.runs = runs,
					.nodes = call_tree_add(tree, profile),
					.variances = find_variances(profile),
					.scale = 1 };
	if (profile->metric->events || profile->foreign)
		return side;
	double threads = blob_table_count(&profile->threads);
	side.capacity = MAX((double)profile->total.weight,
			    threads * (double)profile->duration / profile->recording_count);
	side.tick = (double)profile->settings.period;
	return side;
}

static double find_scale(const struct comparison *comparison)
{
	const struct profile *before = comparison->sides[BEFORE].profile,
			     *after = comparison->sides[AFTER].profile;
	if (comparison->basis == BASIS_RATE && before->duration)
		return (double)after->duration / (double)before->duration;
	if (comparison->basis == BASIS_SHARE && before->total.weight)
		return (double)after->total.weight / (double)before->total.weight;
	return (double)comparison_run_count(comparison, AFTER) /
	       comparison_run_count(comparison, BEFORE);
}

double comparison_share_of_run(const struct comparison *comparison, enum side side, guint index)
{
	const struct profile *profile = comparison->sides[side].profile;
	const struct run *run = runs_get(comparison->sides[side].runs, index);
	if (comparison->basis == BASIS_RATE && profile->duration)
		return run->duration / (double)profile->duration;
	if (comparison->basis == BASIS_SHARE && profile->total.weight)
		return run->weight / (double)profile->total.weight;
	return 1.0 / comparison_run_count(comparison, side);
}

/* Of the sampling of @weight, which is what counts of @estimate. */
static double scaled_variance(const struct comparison_side *side, struct estimate estimate,
			      double weight)
{
	double missed = side->capacity > 0 ? 1 - estimate.weight / side->capacity : 1;
	double counted = estimate.weight > 0 ? weight / estimate.weight : 1;
	return pow(side->scale, 2) * (estimate.variance * counted * missed +
				      pow(weight * TIMER_ERROR, 2) + pow(side->tick, 2));
}

/* The square of the noise that runs add to that of sampling, whose variance is @sampling. Student's
 * t has its tail below 1/odds beyond the bound taken here. The functions divide that chance by
 * their shares of the whole, so that the many small ones add no false alarms. */
static double spread_noise_squared(struct run_spread spread, double sampling, double share)
{
	double freedom = MAX(spread.freedom, LEAST_FREEDOM);
	return freedom * (pow(SPREAD_ODDS / share, 2 / freedom) - 1) *
	       MAX(spread.variance - sampling, 0);
}

/* To be freed. */
static double *scaled_runs(const struct comparison *comparison, enum side side,
			   struct estimate estimate)
{
	guint count = comparison_run_count(comparison, side);
	double *values = g_new0(double, count), scale = comparison->sides[side].scale;
	if (count == 1)
		values[0] = scale * estimate.weight;
	for (guint i = 0; estimate.runs && i < estimate.runs->len; i++)
		values[i] = scale * g_array_index(estimate.runs, double, i);
	return values;
}

/* The whole is judged first, while the comparison's is still 0. */
static struct change judge(const struct comparison *comparison, struct estimate before,
			   struct estimate after)
{
	const struct comparison_side *sides = comparison->sides;
	g_autofree double *earlier = scaled_runs(comparison, BEFORE, before);
	g_autofree double *later = scaled_runs(comparison, AFTER, after);
	struct run_spread spread = run_spread_find(
		(struct run_values[]){ { earlier, comparison_run_count(comparison, BEFORE) },
				       { later, comparison_run_count(comparison, AFTER) } });
	struct change change = { .before = spread.means[BEFORE],
				 .after = spread.means[AFTER],
				 .outlier_count = spread.outlier_count };
	double scale = sides[BEFORE].scale;
	double variance =
		scaled_variance(&sides[BEFORE], before, scale > 0 ? change.before / scale : 0) +
		scaled_variance(&sides[AFTER], after, change.after);
	double weight = MAX(change.before + change.after, 1);
	double whole = MAX(comparison->whole.before + comparison->whole.after, weight);
	change.noise = sqrt(pow(comparison->standard_errors, 2) * variance +
			    spread_noise_squared(spread, variance, weight / whole));
	return change;
}

/* By function; entry 0 has the whole as its total. */
struct function_sums {
	struct estimate self, total;
	/* The callee that has nearly the same samples, or 0. */
	uint32_t heir;
};

static void find_heirs(const struct call_tree *tree, const struct estimate *below,
		       struct function_sums *sums)
{
	for (uint32_t node = 1; node <= tree->nodes.count; node++) {
		uint32_t parent = tree_node_parent(tree, node),
			 callee = tree_node_function(tree, node);
		struct function_sums *caller = &sums[parent ? tree_node_function(tree, parent) : 0];
		if (caller != &sums[callee] &&
		    below[node].weight >
			    NEARLY_ALL * MAX(caller->total.weight, sums[callee].total.weight))
			caller->heir = callee;
	}
}

/* @below has each node's own estimate, and gains those of its descendants. */
static struct function_sums *sum_nodes(const struct call_tree *tree,
				       const struct tree_visit *visits, struct estimate *below)
{
	struct function_sums *sums = g_new0(struct function_sums, tree->function_keys.count + 1);
	for (uint32_t node = 1; node <= tree->nodes.count; node++)
		estimate_add(&sums[tree_node_function(tree, node)].self, below[node]);
	for (uint32_t node = tree->nodes.count; node > 0; node--)
		estimate_add(&below[tree_node_parent(tree, node)], below[node]);
	sums[0].total = below[0];

	/* A recursion counts once: where a function's last counted visit is still on the path. */
	g_autofree uint32_t *counted = g_new0(uint32_t, tree->function_keys.count + 1);
	g_autofree uint32_t *path = g_new0(uint32_t, tree->nodes.count + 1);
	for (uint32_t i = 1; i <= tree->nodes.count; i++) {
		uint32_t function = tree_node_function(tree, visits[i].node),
			 last = counted[function];
		path[visits[i].depth] = i;
		if (last && visits[last].depth < visits[i].depth &&
		    path[visits[last].depth] == last)
			continue;
		counted[function] = i;
		estimate_add(&sums[function].total, below[visits[i].node]);
	}
	return sums;
}

static void estimate_add_run(struct estimate *estimate, double weight)
{
	if (weight <= 0)
		return;
	estimate->runs = estimate->runs ?: g_array_new(FALSE, FALSE, sizeof(double));
	g_array_append_val(estimate->runs, weight);
}

static void free_runs(struct function_sums *sums, uint32_t count)
{
	for (uint32_t id = 0; id <= count; id++) {
		g_clear_pointer(&sums[id].self.runs, g_array_unref);
		g_clear_pointer(&sums[id].total.runs, g_array_unref);
	}
}

static void add_run(const struct comparison *comparison, const struct tree_visit *visits,
		    enum side which, guint index, struct function_sums *sums)
{
	const struct call_tree *tree = comparison->tree;
	const struct comparison_side *side = &comparison->sides[which];
	const GArray *rows = runs_get(side->runs, index)->rows;
	g_autofree struct estimate *below = g_new0(struct estimate, tree->nodes.count + 1);
	for (guint i = 0; i < rows->len; i++) {
		struct run_row row = g_array_index(rows, struct run_row, i);
		below[side->nodes[row.row]].weight += row.weight;
	}
	g_autofree struct function_sums *own = sum_nodes(tree, visits, below);
	double share = comparison_share_of_run(comparison, which, index);
	/* A run without a share says nothing, and so counts as the average. */
	for (uint32_t id = 0; id <= tree->function_keys.count; id++) {
		struct estimate *self = &sums[id].self, *total = &sums[id].total;
		estimate_add_run(self, share > 0 ? own[id].self.weight / share : self->weight);
		estimate_add_run(total, share > 0 ? own[id].total.weight / share : total->weight);
	}
}

static struct function_sums *sum_side(const struct comparison *comparison,
				      const struct tree_visit *visits, enum side which)
{
	const struct call_tree *tree = comparison->tree;
	const struct comparison_side *side = &comparison->sides[which];
	g_autofree struct estimate *below = g_new0(struct estimate, tree->nodes.count + 1);
	for (uint32_t id = 1; id <= side->profile->rows.count; id++) {
		double weight = (double)profile_row(side->profile, id).amount.weight;
		estimate_add(
			&below[side->nodes[id]],
			(struct estimate){ .weight = weight, .variance = side->variances[id] });
	}
	struct function_sums *sums = sum_nodes(tree, visits, below);
	find_heirs(tree, below, sums);
	guint run_count = comparison_run_count(comparison, which);
	for (guint i = 0; run_count > 1 && i < run_count; i++)
		add_run(comparison, visits, which, i, sums);
	return sums;
}

struct comparison *comparison_new(const struct profile *before, const struct profile *after,
				  const struct runs *const runs[SIDE_COUNT], enum basis basis)
{
	struct comparison *comparison = g_new0(struct comparison, 1);
	struct call_tree *tree = comparison->tree = call_tree_new_for_comparing(before, after);
	comparison->sides[BEFORE] = make_side(tree, before, runs[BEFORE]);
	comparison->sides[AFTER] = make_side(tree, after, runs[AFTER]);
	comparison->basis = basis;
	comparison->sides[BEFORE].scale = find_scale(comparison);
	uint32_t count = tree->function_keys.count;

	g_autofree struct tree_visit *visits = call_tree_walk(tree);
	g_autofree struct function_sums *earlier = sum_side(comparison, visits, BEFORE);
	g_autofree struct function_sums *later = sum_side(comparison, visits, AFTER);
	/* The tree may also have functions that only another view shows. */
	uint32_t judged = 0;
	for (uint32_t id = 1; id <= count; id++)
		judged += earlier[id].total.weight > 0 || later[id].total.weight > 0;
	comparison->judged_count = MAX(judged, 1);
	comparison->standard_errors = sqrt(2 * log(comparison->judged_count / FALSE_ALARM_CHANCE));
	comparison->whole = judge(comparison, earlier[0].total, later[0].total);
	comparison->functions = g_array_new(FALSE, FALSE, sizeof(struct function_change));
	for (uint32_t id = 1; id <= count; id++) {
		struct function_change change = {
			.function = id,
			.self = judge(comparison, earlier[id].self, later[id].self),
			.total = judge(comparison, earlier[id].total, later[id].total),
			.is_mere_caller = later[id].heir && later[id].heir == earlier[id].heir,
		};
		if (change.total.before > 0 || change.total.after > 0)
			g_array_append_val(comparison->functions, change);
	}
	free_runs(earlier, count);
	free_runs(later, count);
	return comparison;
}

void comparison_free(struct comparison *comparison)
{
	for (size_t i = 0; i < SIDE_COUNT; i++) {
		g_free(comparison->sides[i].nodes);
		g_free(comparison->sides[i].variances);
	}
	g_array_unref(comparison->functions);
	call_tree_free(comparison->tree);
	g_free(comparison);
}

static int compare_changes(const void *first, const void *second, void *by_total)
{
	const struct function_change *left = first, *right = second;
	struct change a = by_total ? left->total : left->self,
		      b = by_total ? right->total : right->self;
	return COMPARE(change_is_noise(a), change_is_noise(b))
		       ?: (by_total ? COMPARE(left->is_mere_caller, right->is_mere_caller) : 0)
		       ?: COMPARE(fabs(change_size(b)), fabs(change_size(a)))
		       ?: COMPARE(a.before, b.before) ?: COMPARE(right->function, left->function);
}

void comparison_sort(struct comparison *comparison, bool by_total)
{
	g_array_sort_with_data(comparison->functions, compare_changes, GINT_TO_POINTER(by_total));
}

bool comparison_exceeds(const struct comparison *comparison, struct change change, double share)
{
	double growth = change_size(change), whole = comparison->whole.before;
	/* A new function has no size of its own to be measured by. */
	return !change_is_noise(change) &&
	       growth > share * (change.before > 0 ? change.before : whole) &&
	       growth > MIN(share, LEAST_GROWTH) * whole;
}
