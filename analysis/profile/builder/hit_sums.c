/* Every hit and count goes into two balances: its call's, if it has one, and the whole event's. */
#include "analysis/profile/builder/hit_sums.h"

#include <string.h>

#include "analysis/profile/slow_spans.h"

/* In bytes, as a profile keeps a process's name. */
#define LONGEST_PROGRAM 255

static struct hit_balance *new_balance(const struct hit_sums *sums, uint32_t call)
{
	struct hit_balance *balance = g_new0(struct hit_balance, 1);
	balance->call = call;
	if (sums->part->sample_times.moments || filter_has_times(sums->scene->filter))
		balance->gaps = g_array_new(FALSE, FALSE, sizeof(struct hit_gap));
	g_hash_table_insert(sums->calls, GUINT_TO_POINTER(call), balance);
	return balance;
}

static void free_balance(void *balance)
{
	g_clear_pointer(&((struct hit_balance *)balance)->gaps, g_array_unref);
	g_free(balance);
}

struct hit_sums *hit_sums_new(const struct event_scene *scene, struct profile *part,
			      struct hit_choice choice)
{
	struct hit_sums *sums = g_new(struct hit_sums, 1);
	*sums = (struct hit_sums){
		.scene = scene,
		.part = part,
		.choice = choice,
		.groups = g_array_new(FALSE, TRUE, sizeof(struct hit_group)),
		.moment_groups = g_array_new(FALSE, FALSE, sizeof(guint)),
		.calls = g_hash_table_new_full(NULL, NULL, NULL, free_balance),
		.by_string = g_hash_table_new(NULL, NULL),
		.new_balances = g_ptr_array_new(),
	};
	tallies_init(&sums->tallies, part);
	key_table_init(&sums->joined);
	sums->first_moment = sums->tallies.first_unsettled_moment;
	sums->whole = new_balance(sums, 0);
	return sums;
}

void hit_sums_free(struct hit_sums *sums)
{
	tallies_clear(&sums->tallies);
	key_table_clear(&sums->joined);
	g_array_unref(sums->groups);
	g_array_unref(sums->moment_groups);
	g_free(sums->program);
	g_hash_table_unref(sums->calls);
	g_hash_table_unref(sums->by_string);
	g_ptr_array_unref(sums->new_balances);
	g_free(sums);
}

/* NULL for a call that is not chosen. */
static struct hit_balance *find_balance(struct hit_sums *sums, uint32_t string)
{
	void *balance = NULL;
	if (g_hash_table_lookup_extended(sums->by_string, GUINT_TO_POINTER(string), NULL, &balance))
		return balance;
	const char *name = segment_string(sums->scene->segment, string);
	if (hit_choice_has_call(sums->choice, name)) {
		uint32_t call = profile_intern_string(sums->part, name);
		balance = g_hash_table_lookup(sums->calls, GUINT_TO_POINTER(call))
				  ?: new_balance(sums, call);
	}
	g_hash_table_insert(sums->by_string, GUINT_TO_POINTER(string), balance);
	return balance;
}

static void add_to_balance(struct hit_sums *sums, struct hit_balance *balance, uint64_t weight,
			   double variance, uint64_t count)
{
	balance->new_weights += weight;
	balance->new_count += count;
	balance->variance += variance;
	if (!balance->is_new)
		g_ptr_array_add(sums->new_balances, balance);
	balance->is_new = true;
	if (balance != sums->whole)
		add_to_balance(sums, sums->whole, weight, variance, count);
}

bool hit_sums_add_hit(struct hit_sums *sums, const struct stream_sample *hit)
{
	const struct event_scene *scene = sums->scene;
	struct hit_metric *metric = sums->part->hits;
	struct hit_balance *balance = find_balance(sums, hit->system_call);
	uint64_t own = hit_metric_pick(metric, 1, hit->duration, hit->bytes);
	if (!balance || !own || !hit->weight)
		return true;
	struct stream_sample sample = *hit;
	sample.count = 1;
	if (__builtin_mul_overflow(own, hit->weight, &sample.weight) ||
	    !profile_record(sums->part, (struct amount){ 1, sample.weight }))
		return false;

	uint64_t estimate = sample.weight - own;
	add_to_balance(sums, balance, hit->time >= sums->counted_from ? sample.weight : 0,
		       (double)sample.weight * (double)estimate, 0);
	if (hit->time >= sums->counted_from && hit->time < sums->counted_until) {
		balance->late_weights += sample.weight;
		sums->whole->late_weights += balance != sums->whole ? sample.weight : 0;
	}
	bool is_timely =
		time_window_holds(scene->window, hit->time) &&
		slow_spans_hold(scene->filter->slow_spans, scene->segment, hit->thread, hit->time);
	uint32_t tally = is_timely ? tallies_add(&sums->tallies, &sample).id
				   : tallies_intern(&sums->tallies, &sample);
	guint index = sums->settled_count + tally - 1;
	if (is_timely && sums->part->sample_times.moments)
		g_array_append_val(sums->moment_groups, index);
	struct hit_group *group = ARRAY_ENTRY(sums->groups, struct hit_group, index);
	group->balance = balance;
	group->thread = hit->thread;
	group->weight += sample.weight;
	group->estimate += estimate;
	group->earlier_weight += hit->time < scene->window.start ? sample.weight : 0;
	group->timely_weight += is_timely ? sample.weight : 0;
	return true;
}

static void add_up_to_limit(uint64_t *sum, uint64_t more)
{
	*sum += MIN(more, PROFILE_MAX_SUM - *sum);
}

bool hit_sums_add_count(struct hit_sums *sums, const Profd__V1__KernelCount *count, bool is_timely)
{
	struct hit_metric *metric = sums->part->hits;
	struct hit_balance *balance = find_balance(sums, count->system_call);
	if (!balance)
		return true;
	if (is_timely) {
		add_up_to_limit(&metric->time_enabled, count->time_enabled);
		add_up_to_limit(&metric->time_running, count->time_running);
		if (filter_takes_all_threads(sums->scene->filter))
			add_up_to_limit(&metric->cost, count->cost);
	}
	uint64_t counted = hit_metric_pick(metric, count->count, count->duration, count->bytes);
	if (counted > PROFILE_MAX_SUM - sums->whole->count - sums->whole->new_count)
		return false;
	if (counted) {
		*(balance->call ? &sums->has_call_counts : &sums->has_whole_counts) = true;
		add_to_balance(sums, balance, 0, 0, counted);
	}
	return true;
}

void hit_sums_end_reading(struct hit_sums *sums, const Profd__V1__HitBatch *batch, bool is_whole)
{
	sums->counted_until = batch->end_time;
	if (!is_whole)
		sums->counted_from = batch->end_time;
	for (guint i = 0; i < sums->new_balances->len; i++) {
		struct hit_balance *balance = sums->new_balances->pdata[i];
		if (is_whole) {
			balance->weights += balance->new_weights;
			balance->count += balance->new_count;
		}
		if (balance->gaps && balance->new_count > balance->new_weights) {
			struct hit_gap gap = { batch->start_time,
					       balance->new_count - balance->new_weights };
			g_array_append_val(balance->gaps, gap);
		}
		balance->new_weights = balance->late_weights = balance->new_count = 0;
		balance->is_new = false;
	}
	g_ptr_array_set_size(sums->new_balances, 0);
}

static void note_process(struct hit_sums *sums, uint32_t thread)
{
	const struct segment *segment = sums->scene->segment;
	const struct segment_process *process =
		segment_process_of(segment, SEGMENT_ENTRY(segment, thread, thread));
	if (!sums->program) {
		sums->program = g_strndup(process->name, LONGEST_PROGRAM);
		sums->pid = process->pid;
	}
	if (strncmp(sums->program, process->name, LONGEST_PROGRAM) != 0)
		*sums->program = '\0';
	if (!*sums->program || sums->pid != process->pid)
		sums->pid = 0;
}

static void settle_groups(struct hit_sums *sums, struct hit_group *groups, guint count)
{
	g_autofree struct tally_place *places = g_new0(struct tally_place, count);
	g_autoptr(GPtrArray) list = g_ptr_array_new();
	for (guint i = 0; i < count; i++) {
		note_process(sums, groups[i].thread);
		places[i].id = i + 1;
		if (groups[i].timely_weight)
			g_ptr_array_add(list, &places[i]);
	}
	tallies_settle(&sums->tallies, sums->scene, list);
	for (guint i = 0; i < count; i++) {
		groups[i].row = groups[i].timely_weight ? places[i].id : 0;
		if (!groups[i].row)
			continue;
		sums->part->hits->weights += groups[i].timely_weight;
		sums->part->hits->is_sampled |= groups[i].estimate > 0;
	}
}

/* Leaves one group for each row, so that a recording's own summary does not grow with its length.
 */
static void join_groups(struct hit_sums *sums)
{
	for (guint i = sums->settled_count; i < sums->groups->len; i++) {
		struct hit_group more = g_array_index(sums->groups, struct hit_group, i);
		bool is_new;
		uint32_t id = key_table_intern(
			&sums->joined, (struct key){ (uintptr_t)more.balance, more.row }, &is_new);
		struct hit_group *group = &g_array_index(sums->groups, struct hit_group, id - 1);
		if (is_new) {
			*group = more;
			continue;
		}
		group->weight += more.weight;
		group->estimate += more.estimate;
		group->earlier_weight += more.earlier_weight;
		group->timely_weight += more.timely_weight;
	}
	g_array_set_size(sums->groups, sums->joined.count);
}

void hit_sums_settle(struct hit_sums *sums)
{
	guint count = sums->groups->len - sums->settled_count;
	if (count)
		settle_groups(sums,
			      &g_array_index(sums->groups, struct hit_group, sums->settled_count),
			      count);
	if (sums->scene->detail == PROFILE_BRIEF)
		join_groups(sums);
	sums->settled_count = sums->groups->len;
	g_hash_table_remove_all(sums->by_string);
}
