/* Every hit and count goes into two balances: its call's, if it has one, and the whole event's. */
#include "analysis/profile/builder/hit_sums.h"

#include "analysis/profile/slow_spans.h"

static struct hit_balance *new_balance(const struct hit_sums *sums, uint32_t call)
{
	struct hit_balance *balance = g_new0(struct hit_balance, 1);
	balance->call = call;
	if (sums->part->sample_times.moments)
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
		.unsettled = g_array_new(FALSE, TRUE, sizeof(struct hit_row)),
		.rows = g_array_new(FALSE, TRUE, sizeof(struct hit_row)),
		.calls = g_hash_table_new_full(NULL, NULL, NULL, free_balance),
		.by_string = g_hash_table_new(NULL, NULL),
		.new_balances = g_ptr_array_new(),
	};
	tallies_init(&sums->tallies, part);
	sums->first_moment = sums->tallies.first_unsettled_moment;
	sums->whole = new_balance(sums, 0);
	return sums;
}

void hit_sums_free(struct hit_sums *sums)
{
	tallies_clear(&sums->tallies);
	g_array_unref(sums->unsettled);
	g_array_unref(sums->rows);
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
	if (!time_window_holds(scene->window, hit->time) ||
	    !slow_spans_hold(scene->filter->slow_spans, scene->segment, hit->thread, hit->time))
		return true;

	uint64_t estimate = sample.weight - own;
	add_to_balance(sums, balance, sample.weight, (double)sample.weight * (double)estimate, 0);
	struct hit_row *row = ARRAY_ENTRY(sums->unsettled, struct hit_row,
					  tallies_add(&sums->tallies, &sample).id);
	*row = (struct hit_row){ balance, row->weight + sample.weight, row->estimate + estimate };
	return true;
}

static void add_up_to_limit(uint64_t *sum, uint64_t more)
{
	*sum += MIN(more, PROFILE_MAX_SUM - *sum);
}

bool hit_sums_add_count(struct hit_sums *sums, const Profd__V1__KernelCount *count)
{
	struct hit_metric *metric = sums->part->hits;
	struct hit_balance *balance = find_balance(sums, count->system_call);
	if (!balance)
		return true;
	add_up_to_limit(&metric->time_enabled, count->time_enabled);
	add_up_to_limit(&metric->time_running, count->time_running);
	add_up_to_limit(&metric->cost, count->cost);
	uint64_t counted = hit_metric_pick(metric, count->count, count->duration, count->bytes);
	if (counted > PROFILE_MAX_SUM - sums->whole->count - sums->whole->new_count)
		return false;
	if (counted) {
		*(balance->call ? &sums->has_call_counts : &sums->has_whole_counts) = true;
		add_to_balance(sums, balance, 0, 0, counted);
	}
	return true;
}

void hit_sums_end_reading(struct hit_sums *sums, uint64_t time, bool is_within)
{
	for (guint i = 0; i < sums->new_balances->len; i++) {
		struct hit_balance *balance = sums->new_balances->pdata[i];
		if (is_within) {
			balance->weights += balance->new_weights;
			balance->count += balance->new_count;
		}
		if (balance->gaps && balance->new_count > balance->new_weights) {
			struct hit_gap gap = { sample_times_time(&sums->part->sample_times, time),
					       balance->new_count - balance->new_weights };
			g_array_append_val(balance->gaps, gap);
		}
		balance->new_weights = balance->new_count = 0;
		balance->is_new = false;
	}
	g_ptr_array_set_size(sums->new_balances, 0);
}

void hit_sums_settle(struct hit_sums *sums)
{
	g_autofree struct tally_place *places = g_new0(struct tally_place, sums->unsettled->len);
	g_autoptr(GPtrArray) list = g_ptr_array_new();
	for (uint32_t id = 1; id < sums->unsettled->len; id++) {
		places[id].id = id;
		g_ptr_array_add(list, &places[id]);
	}
	tallies_settle(&sums->tallies, sums->scene, list);
	for (uint32_t id = 1; id < sums->unsettled->len; id++) {
		if (!places[id].id)
			continue;
		struct hit_row more = g_array_index(sums->unsettled, struct hit_row, id);
		struct hit_row *row = ARRAY_ENTRY(sums->rows, struct hit_row, places[id].id);
		*row = (struct hit_row){ more.balance, row->weight + more.weight,
					 row->estimate + more.estimate };
		sums->part->hits->weights += more.weight;
		sums->part->hits->is_sampled |= more.estimate > 0;
	}
	g_array_set_size(sums->unsettled, 0);
	g_hash_table_remove_all(sums->by_string);
}
