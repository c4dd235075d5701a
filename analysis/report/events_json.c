/* The sections on events, for programs. docs/commands.md lists their keys. */
#include "analysis/profile/sites.h"
#include "analysis/report/events.h"
#include "analysis/report/json_fields.h"

static void add_counts(json_object *report, const struct profile *profile)
{
	json_object *raised = set_child(report, "events", json_object_new_object());
	json_object *earlier = set_child(report, "earlier_events", json_object_new_object());
	g_autoptr(GArray) ranking = profile_rank_events(profile);
	for (guint i = 0; i < ranking->len; i++) {
		const struct event_count *count = &g_array_index(ranking, struct event_count, i);
		if (count->raised)
			set_number(raised, profile_string(profile, count->name), count->raised);
		if (count->earlier)
			set_number(earlier, profile_string(profile, count->name), count->earlier);
	}
	set_number(report, "lost_events",
		   profile_lost(profile, PROFD__V1__LOSS_UNIT__LOSS_UNIT_EVENTS));
}

void events_describe_durations(json_object *row, const struct statistic *durations)
{
	set_number(row, "total", (uint64_t)MIN(durations->sum, 0x1p63));
	set_number(row, "min", (uint64_t)durations->least);
	set_number(row, "p50", statistic_percentile(durations, 0.5));
	set_number(row, "p90", statistic_percentile(durations, 0.9));
	set_number(row, "p99", statistic_percentile(durations, 0.99));
	set_number(row, "p999", statistic_percentile(durations, 0.999));
	set_number(row, "max", (uint64_t)durations->most);
}

static void describe_counter(json_object *row, const struct statistic *counter)
{
	set_real(row, "min", counter->least);
	set_real(row, "mean", counter->sum / (double)counter->count);
	set_real(row, "max", counter->most);
	set_real(row, "last", counter->last);
}

static json_object *list_statistics(const struct statistics *statistics, guint limit,
				    void (*describe)(json_object *, const struct statistic *))
{
	json_object *rows = json_object_new_array();
	g_autoptr(GArray) ranking = statistics_rank(statistics);
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct statistic *statistic = &g_array_index(ranking, struct statistic, i);
		json_object *row = add_row(rows);
		set_text(row, "name", statistic->name);
		set_number(row, "count", statistic->count);
		if (describe)
			describe(row, statistic);
	}
	return rows;
}

static json_object *describe_part(const struct profile *part, guint limit)
{
	json_object *object = json_object_new_object();
	set_number(object, "total", part->total.weight);
	set_number(object, "count", part->total.samples);
	g_autoptr(GArray) ranking = rank_sites(part);
	bool is_memory = part->metric->unit == UNIT_BYTES;
	if (is_memory)
		set_number(object, "mapped", sites_sum_mapped(ranking));
	json_object *rows = set_child(object, "sites", json_object_new_array());
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct site *site = &g_array_index(ranking, struct site, i);
		const struct profile_function *function = profile_function(part, site->function);
		json_object *row = add_row(rows);
		set_text(row, "function", profile_string(part, function->name));
		set_text(row, "module", profile_string(part, function->module));
		set_number(row, "total", site->amount.weight);
		if (is_memory)
			set_number(row, "mapped", site->mapped);
		set_number(row, "count", site->amount.samples);
		set_share(row, "share", site->amount.weight, part->total.weight);
	}
	return object;
}

void events_add_json(json_object *report, const struct profile *profile, guint limit)
{
	add_counts(report, profile);
	set_child(report, "spans",
		  list_statistics(&profile->spans, limit, events_describe_durations));
	set_child(report, "counters", list_statistics(&profile->counters, limit, describe_counter));
	json_object *allocations =
		set_child(report, "allocations",
			  describe_part(profile_part(profile, METRIC_ALLOC_BYTES), limit));
	set_number(allocations, "estimating_samples", profile->estimating_samples);
	set_child(report, "live", describe_part(profile_part(profile, METRIC_LIVE_BYTES), limit));
	json_object *locks = set_child(
		report, "locks", describe_part(profile_part(profile, METRIC_LOCK_TIME), limit));
	set_number(locks, "unfinished", profile->unfinished_waits);
	json_object *exceptions =
		set_child(report, "exceptions",
			  describe_part(profile_part(profile, METRIC_EXCEPTIONS), limit));
	set_child(exceptions, "types", list_statistics(&profile->exception_types, limit, NULL));
	runtime_add_json(report, profile, limit);
}
