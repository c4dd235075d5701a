/* What was seen is never scaled, so a stack whose hits were all taken keeps its exact count. */
#include "analysis/profile/builder/hit_fitting.h"

#include <math.h>

#include "analysis/profile/order.h"
#include "analysis/profile/row_views.h"

/* Chance explains a lack up to so many standard errors, and up to this share of the estimates. */
#define MOST_STANDARD_ERRORS 4
#define MOST_GROWTH 0.25
#define UNKNOWN_NAME "[unknown]"

/* The share of @total that @more has, where *@done of @whole have had theirs. Those add up. */
static int64_t take_share(int64_t total, uint64_t *done, uint64_t more, uint64_t whole)
{
	if (!whole)
		return 0;
	__int128 before = (__int128)total * *done / whole;
	*done += more;
	return (int64_t)((__int128)total * *done / whole - before);
}

static struct hit_group *group_at(const struct hit_sums *sums, guint index)
{
	return &g_array_index(sums->groups, struct hit_group, index);
}

/* What no hit stands for has the program and the pid that all hits have, if there is only one. */
static const char *unknown_program(const struct hit_sums *sums)
{
	return sums->program && *sums->program ? sums->program : UNKNOWN_NAME;
}

static bool admits_unknown_thread(const struct hit_sums *sums)
{
	const struct filter *filter = sums->scene->filter;
	return !g_hash_table_size(filter->labels) && !filter->slow_spans &&
	       (!filter->states ||
		filter->states & 1u << PROFD__V1__THREAD_STATE__THREAD_STATE_RUNNING) &&
	       (!filter->threads->len ||
		g_ptr_array_find_with_equal_func(filter->threads, "0", g_str_equal, NULL)) &&
	       filter_admits_pid(filter, sums->pid) &&
	       filter_admits_program(filter, unknown_program(sums));
}

static uint32_t intern_unknown_thread(const struct hit_sums *sums)
{
	struct profile *part = sums->part;
	struct profile_thread unknown = {
		.pid = sums->pid, .process_name = profile_intern_string(part, unknown_program(sums))
	};
	for (uint32_t id = blob_table_count(&part->threads); sums->pid && id > 0; id--) {
		const struct profile_thread *thread = profile_thread(part, id);
		if (thread->pid == unknown.pid && thread->process_name == unknown.process_name) {
			unknown = *thread;
			break;
		}
	}
	unknown.tid = 0;
	unknown.name = profile_intern_string(part, UNKNOWN_NAME);
	return blob_table_intern(&part->threads, &unknown, sizeof(unknown), NULL);
}

/* Spreads @lack over the readings that lacked hits. Returns what lies within the filter's times. */
static uint64_t spread_over_gaps(const struct hit_sums *sums, GArray *gaps, uint64_t lack)
{
	struct hit_gap *each = (void *)gaps->data;
	uint64_t all = 0, done = 0, timely = 0;
	for (guint i = 0; i < gaps->len; i++)
		all += each[i].weight;
	for (guint i = 0; i < gaps->len; i++) {
		uint64_t share = take_share((int64_t)lack, &done, each[i].weight, all);
		each[i].weight = time_window_holds(sums->scene->window, each[i].time) ? share : 0;
		timely += each[i].weight;
	}
	return timely;
}

/* *@thread is 0 until the first such row. */
static void add_row_without_stack(const struct hit_sums *sums, struct hit_balance *balance,
				  uint64_t lack, uint32_t *thread)
{
	struct profile *part = sums->part;
	uint64_t weight = balance->gaps ? spread_over_gaps(sums, balance->gaps, lack) : lack;
	if (!weight || !admits_unknown_thread(sums))
		return;
	*thread = *thread ?: intern_unknown_thread(sums);
	struct profile_context context = { .thread = *thread, .system_call = balance->call };
	uint32_t stack =
		key_table_intern_child(&part->stacks, 0, profile_add_marker(part, NO_STACK_NAME));
	uint32_t row = profile_add_row(part, &context, stack, NULL, (struct amount){ 0, weight });
	part->hits->without_stack += weight;
	for (guint i = 0; part->sample_times.moments && balance->gaps && i < balance->gaps->len;
	     i++) {
		struct hit_gap gap = g_array_index(balance->gaps, struct hit_gap, i);
		struct moment moment = { sample_times_time(&part->sample_times, gap.time),
					 gap.weight, 0, row, false };
		if (gap.weight)
			g_array_append_val(part->sample_times.moments, moment);
	}
}

uint64_t hit_balance_judge(struct hit_balance *balance, bool has_lost_hits)
{
	int64_t lack = (int64_t)(balance->count - balance->weights - balance->late_weights);
	double by_chance = MIN(MOST_STANDARD_ERRORS * sqrt(balance->variance),
			       MOST_GROWTH * (double)balance->estimates);
	if (lack > 0 && (has_lost_hits || (double)lack > by_chance))
		return lack;
	balance->change = MAX(lack, -(int64_t)balance->estimates);
	return 0;
}

int64_t hit_balance_take_change(struct hit_balance *balance, uint64_t estimate)
{
	return take_share(balance->change, &balance->changed_estimates, estimate,
			  balance->estimates);
}

/* A group's hits share its change in their order, so a range of time gets what its moments get. */
static void change_rows(struct hit_sums *sums)
{
	struct profile *part = sums->part;
	for (guint i = 0; i < sums->groups->len; i++) {
		struct hit_group *group = group_at(sums, i);
		group->change = hit_balance_take_change(group->balance, group->estimate);
		part->recorded.weight += group->change;
		if (!group->row)
			continue;
		uint64_t done = group->changed_weight = group->earlier_weight;
		int64_t change =
			take_share(group->change, &done, group->timely_weight, group->weight);
		g_array_index(part->amounts, struct amount, group->row).weight += change;
		part->total.weight += change;
	}
	for (guint i = 0; i < sums->moment_groups->len; i++) {
		struct hit_group *group =
			group_at(sums, g_array_index(sums->moment_groups, guint, i));
		struct moment *moment =
			sample_times_moment(&part->sample_times, sums->first_moment + i);
		moment->weight += take_share(group->change, &group->changed_weight, moment->weight,
					     group->weight);
	}
}

static int compare_calls(const void *left, const void *right)
{
	const struct hit_balance *a = left, *b = right;
	return COMPARE(a->call, b->call);
}

void hit_sums_fit(struct hit_sums *sums, bool has_lost_hits)
{
	struct profile *part = sums->part;
	if ((!sums->has_call_counts && !sums->has_whole_counts) ||
	    sums->whole->count > PROFILE_MAX_SUM - part->recorded.weight)
		return;
	for (guint i = 0; i < sums->groups->len; i++) {
		struct hit_group *group = group_at(sums, i);
		if (sums->has_whole_counts)
			group->balance = sums->whole;
		group->balance->estimates += group->estimate;
	}
	uint32_t thread = 0;
	g_autoptr(GList) balances =
		g_list_sort(g_hash_table_get_values(sums->calls), compare_calls);
	for (const GList *each = balances; each; each = each->next) {
		struct hit_balance *balance = each->data;
		uint64_t lack = (balance == sums->whole) == sums->has_whole_counts
					? hit_balance_judge(balance, has_lost_hits)
					: 0;
		if (lack)
			add_row_without_stack(sums, balance, lack, &thread);
		part->recorded.weight += lack;
	}
	change_rows(sums);
	part->hits->is_counted = part->total.weight == part->recorded.weight;
}
