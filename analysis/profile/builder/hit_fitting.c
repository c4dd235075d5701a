/* What was seen is never scaled, so a stack whose hits were all taken keeps its exact count. */
#include "analysis/profile/builder/hit_fitting.h"

#include <math.h>

#include "analysis/profile/order.h"
#include "analysis/profile/row_views.h"

/* Chance explains a lack up to so many standard errors, and up to this share of the estimates. */
#define MOST_STANDARD_ERRORS 4
#define MOST_GROWTH 0.25

/* The share of @total that @more has, where *@done of @whole have had theirs. Those add up. */
static int64_t take_share(int64_t total, uint64_t *done, uint64_t more, uint64_t whole)
{
	if (!whole)
		return 0;
	__int128 before = (__int128)total * *done / whole;
	*done += more;
	return (int64_t)((__int128)total * *done / whole - before);
}

static struct hit_row *row_at(const struct hit_sums *sums, uint32_t id)
{
	return &g_array_index(sums->rows, struct hit_row, id);
}

/* It has the program and the pid that all hits have, if there is only one. */
static uint32_t intern_unknown_thread(struct profile *part)
{
	uint32_t name = profile_intern_string(part, "[unknown]");
	struct profile_thread unknown = { .name = name, .process_name = name };
	for (uint32_t id = 1; id <= blob_table_count(&part->threads); id++) {
		const struct profile_thread *thread = profile_thread(part, id);
		if (id == 1) {
			unknown = *thread;
			unknown.tid = 0;
			unknown.name = name;
		} else if (thread->process_name != unknown.process_name) {
			unknown = (struct profile_thread){ .name = name, .process_name = name };
		} else if (thread->pid != unknown.pid) {
			unknown = (struct profile_thread){ .name = name,
							   .process_name = unknown.process_name };
		}
	}
	return blob_table_intern(&part->threads, &unknown, sizeof(unknown), NULL);
}

/* Its moments are spread over the readings that lacked hits. */
static void add_row_without_stack(struct profile *part, const struct hit_balance *balance,
				  uint32_t thread, uint64_t weight)
{
	struct profile_context context = { .thread = thread, .system_call = balance->call };
	uint32_t stack =
		key_table_intern_child(&part->stacks, 0, profile_add_marker(part, NO_STACK_NAME));
	uint32_t row = profile_add_row(part, &context, stack, NULL, (struct amount){ 0, weight });
	part->hits->without_stack += weight;
	if (!balance->gaps)
		return;
	const struct hit_gap *gaps = (const void *)balance->gaps->data;
	uint64_t all = 0, done = 0;
	for (guint i = 0; i < balance->gaps->len; i++)
		all += gaps[i].weight;
	for (guint i = 0; i < balance->gaps->len; i++) {
		struct moment moment = { gaps[i].time,
					 take_share((int64_t)weight, &done, gaps[i].weight, all), 0,
					 row };
		if (moment.weight)
			g_array_append_val(part->sample_times.moments, moment);
	}
}

/* Sets the balance's change. Returns what is left for a row without a stack. */
static uint64_t judge(struct hit_balance *balance, bool has_lost_hits)
{
	int64_t lack = (int64_t)balance->count - (int64_t)balance->weights;
	double by_chance = MIN(MOST_STANDARD_ERRORS * sqrt(balance->variance),
			       MOST_GROWTH * (double)balance->estimates);
	if (lack > 0 && (has_lost_hits || (double)lack > by_chance))
		return lack;
	balance->change = MAX(lack, -(int64_t)balance->estimates);
	return 0;
}

static void change_rows(struct hit_sums *sums)
{
	struct profile *part = sums->part;
	g_autofree int64_t *changes = g_new0(int64_t, sums->rows->len);
	for (uint32_t id = 1; id < sums->rows->len; id++) {
		struct hit_balance *balance = row_at(sums, id)->balance;
		if (!balance)
			continue;
		changes[id] = take_share(balance->change, &balance->changed_estimates,
					 row_at(sums, id)->estimate, balance->estimates);
		g_array_index(part->amounts, struct amount, id).weight += changes[id];
		part->total.weight += changes[id];
		part->recorded.weight += changes[id];
	}
	g_autofree uint64_t *done = g_new0(uint64_t, sums->rows->len);
	const GArray *moments = part->sample_times.moments;
	for (guint i = sums->first_moment; moments && i < moments->len; i++) {
		struct moment *moment = sample_times_moment(&part->sample_times, i);
		if (moment->count && moment->row)
			moment->weight += take_share(changes[moment->row], &done[moment->row],
						     moment->weight, row_at(sums, moment->row)->weight);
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
	/* The kernel's count is that of all threads. */
	if ((!sums->has_call_counts && !sums->has_whole_counts) ||
	    !filter_takes_all_threads(sums->scene->filter) ||
	    sums->whole->count > PROFILE_MAX_SUM - part->recorded.weight)
		return;
	part->hits->is_counted = true;
	for (uint32_t id = 1; id < sums->rows->len; id++) {
		struct hit_row *row = row_at(sums, id);
		if (row->balance && sums->has_whole_counts)
			row->balance = sums->whole;
		if (row->balance)
			row->balance->estimates += row->estimate;
	}
	uint32_t thread = 0;
	g_autoptr(GList) balances = g_list_sort(g_hash_table_get_values(sums->calls), compare_calls);
	for (const GList *each = balances; each; each = each->next) {
		struct hit_balance *balance = each->data;
		uint64_t lack = (balance == sums->whole) == sums->has_whole_counts
					? judge(balance, has_lost_hits)
					: 0;
		if (!lack)
			continue;
		thread = thread ?: intern_unknown_thread(part);
		add_row_without_stack(part, balance, thread, lack);
		part->recorded.weight += lack;
	}
	change_rows(sums);
}
