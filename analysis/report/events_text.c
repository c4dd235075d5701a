/* The sections on events, for people. */
#include "analysis/profile/sites.h"
#include "analysis/report/events.h"
#include "analysis/report/outliers.h"
#include "analysis/report/report.h"
#include "base/text/table.h"
#include "base/text/wrap.h"

static void print_counts(const struct profile *profile, guint limit, FILE *to)
{
	g_autoptr(GArray) ranking = profile_rank_events(profile);
	bool has_earlier = false;
	for (guint i = 0; i < ranking->len; i++)
		has_earlier |= g_array_index(ranking, struct event_count, i).earlier > 0;
	g_autoptr(table) table =
		table_new(has_earlier ? ">Count|>Earlier|Group|Event" : ">Count|Group|Event");
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct event_count *count = &g_array_index(ranking, struct event_count, i);
		table_add(table, figure_count(count->raised).text);
		if (has_earlier)
			table_add(table, figure_count(count->earlier).text);
		table_add(table, profile_string(profile, count->group));
		table_add(table, profile_string(profile, count->name));
	}
	table_print_section("Events", table, ranking->len, limit, to);
}

static void print_spans(const struct profile *profile, guint limit, FILE *to)
{
	g_autoptr(GArray) ranking = statistics_rank(&profile->spans);
	g_autoptr(table) table =
		table_new(">Count|>Total|?>Mean|>p50|?>p90|>p99|>p99.9|>Max|=Span");
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct statistic *span = &g_array_index(ranking, struct statistic, i);
		const uint64_t times[] = {
			(uint64_t)MIN(span->sum, 0x1p63),
			(uint64_t)(span->sum / (double)span->count),
			statistic_percentile(span, 0.5),
			statistic_percentile(span, 0.9),
			statistic_percentile(span, 0.99),
			statistic_percentile(span, 0.999),
			(uint64_t)span->most,
		};
		table_add(table, figure_count(span->count).text);
		for (size_t column = 0; column < G_N_ELEMENTS(times); column++)
			table_add(table, figure_time(times[column]).text);
		table_add(table, span->name);
	}
	table_print_section("Spans", table, ranking->len, limit, to);
}

static void print_counters(const struct profile *profile, guint limit, FILE *to)
{
	g_autoptr(GArray) ranking = statistics_rank(&profile->counters);
	g_autoptr(table) table = table_new(">Count|>Min|>Mean|>Max|>Last|=Counter");
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct statistic *counter = &g_array_index(ranking, struct statistic, i);
		table_add(table, figure_count(counter->count).text);
		table_add_printf(table, "%.10g", counter->least);
		table_add_printf(table, "%.10g", counter->sum / (double)counter->count);
		table_add_printf(table, "%.10g", counter->most);
		table_add_printf(table, "%.10g", counter->last);
		table_add(table, counter->name);
	}
	table_print_section("Counters", table, ranking->len, limit, to);
}

static void print_exception_types(const struct profile *profile, guint limit, FILE *to)
{
	g_autoptr(GArray) ranking = statistics_rank(&profile->exception_types);
	g_autoptr(table) table = table_new(">Throws|Type");
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct statistic *type = &g_array_index(ranking, struct statistic, i);
		table_add(table, figure_count(type->count).text);
		table_add(table, type->name);
	}
	table_print_section("Exceptions", table, ranking->len, limit, to);
}

static void print_sites(const struct profile *part, guint limit, FILE *to)
{
	static const char *const headings[METRIC_COUNT] = {
		[METRIC_ALLOC_BYTES] = ">Share|>Bytes|>Blocks|Module|Function",
		[METRIC_LIVE_BYTES] = ">Share|>Bytes|>Blocks|Module|Function",
		[METRIC_LOCK_TIME] = ">Share|>Time|>Waits|Module|Function",
		[METRIC_EXCEPTIONS] = ">Share|>Throws|Module|Function",
	};
	g_autoptr(GArray) ranking = rank_sites(part);
	bool has_mapped = sites_sum_mapped(ranking) > 0;
	g_autoptr(table) table =
		table_new(has_mapped ? ">Share|>Bytes|?>Mapped|>Blocks|Module|Function"
				     : headings[part->metric - metrics]);
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct site *site = &g_array_index(ranking, struct site, i);
		const struct profile_function *function = profile_function(part, site->function);
		table_add(table, figure_share(site->amount.weight, part->total.weight).text);
		if (part->metric->unit != UNIT_COUNT)
			table_add(table, figure_weight(part, site->amount.weight).text);
		if (has_mapped)
			table_add(table, site->mapped ? figure_size(site->mapped).text : "");
		table_add(table, figure_count(site->amount.samples).text);
		table_add_module(table, profile_string(part, function->module));
		table_add(table, profile_string(part, function->name));
	}
	g_autofree char *title = g_strdup_printf("%s: %s", part->metric->title,
						 figure_weight(part, part->total.weight).text);
	table_print_section(title, table, ranking->len, limit, to);
}

void events_print(const struct profile *profile, guint limit, FILE *to)
{
	print_counts(profile, limit, to);
	print_spans(profile, limit, to);
	outliers_print_spans(profile, limit, to);
	print_counters(profile, limit, to);
	const struct profile *live = profile_part(profile, METRIC_LIVE_BYTES);
	print_sites(profile_part(profile, METRIC_ALLOC_BYTES), limit, to);
	if (profile->estimating_samples)
		hint_print(to,
			   "Small blocks are estimated from %s sample%s; a lower --alloc-interval "
			   "takes more.",
			   figure_count(profile->estimating_samples).text,
			   profile->estimating_samples == 1 ? "" : "s");
	print_sites(live, limit, to);
	if (live->total.samples && profile_lost(profile, PROFD__V1__LOSS_UNIT__LOSS_UNIT_EVENTS))
		hint_print(
			to,
			"Events were lost, so some of this may have been freed. Use --lossless.");
	print_sites(profile_part(profile, METRIC_LOCK_TIME), limit, to);
	if (profile->unfinished_waits)
		fprintf(to, "  Waits that had not ended, and so have no time: %s\n",
			figure_count(profile->unfinished_waits).text);
	print_exception_types(profile, limit, to);
	print_sites(profile_part(profile, METRIC_EXCEPTIONS), limit, to);
	runtime_print(profile, limit, to);
}

void events_print_line(const struct profile *profile, const char *lead, FILE *to)
{
	uint64_t lost = profile_lost(profile, PROFD__V1__LOSS_UNIT__LOSS_UNIT_EVENTS);
	uint64_t count = profile_event_total(profile);
	if (profile->recorded_events || lost ||
	    (profile->settings.mode == PROFD__V1__MODE__MODE_NONE &&
	     !profile_has_kernel_events(profile)))
		fprintf(to, "%s%s event%s, %s lost\n", lead, figure_count(count).text,
			count == 1 ? "" : "s", figure_count(lost).text);
}
