/* Shows the ranking of profile/activity.h, with times that --from and --to take. */
#include "analysis/report/busy_intervals.h"

#include "analysis/profile/activity.h"
#include "analysis/report/json_fields.h"
#include "base/clock.h"
#include "base/text/clock_time.h"
#include "base/text/table.h"
#include "base/text/wrap.h"

#define MOST_ROWS 5
#define MOST_JSON_ROWS 20

static const char *function_name(const struct profile *profile,
				 const struct busy_interval *interval)
{
	return profile_string(profile, profile_function(profile, interval->function)->name);
}

static double busy_cpus(const struct busy_interval *interval)
{
	return (double)interval->weight / (double)(interval->end - interval->start);
}

/* Whether --from would take a time without a date for another day's. */
static bool needs_dates(const struct profile *profile, const GArray *ranking)
{
	uint64_t earliest = filter_earliest_clock_time(profile->settings.start_unix_time);
	for (guint i = 0; i < ranking->len; i++) {
		const struct busy_interval *interval =
			&g_array_index(ranking, struct busy_interval, i);
		/* Where summer time starts, a day has 23 hours. */
		if (interval->start < earliest || interval->end - earliest >= SECOND * 3600 * 23)
			return true;
	}
	return false;
}

void busy_intervals_print(const struct profile *profile, guint limit, FILE *to)
{
	g_autoptr(GArray) ranking = rank_busy_intervals(profile, MIN(limit, MOST_ROWS));
	const char *format = needs_dates(profile, ranking) ? "%F %T" : "%T";
	g_autoptr(table) table = table_new(">From|>To|>CPUs|?>Share|=Program|?>Share|Function");
	for (guint i = 0; i < ranking->len; i++) {
		const struct busy_interval *interval =
			&g_array_index(ranking, struct busy_interval, i);
		table_add(table, figure_clock_time(interval->start, format).text);
		table_add(table, figure_clock_time(interval->end, "%T").text);
		table_add_printf(table, "%.2f", busy_cpus(interval));
		table_add(table, figure_share(interval->program_weight, interval->weight).text);
		table_add(table, profile_string(profile, interval->program));
		table_add(table, figure_share(interval->function_weight, interval->weight).text);
		table_add(table, function_name(profile, interval));
	}
	table_print_section("Busiest intervals, and what ran most in each", table, ranking->len,
			    ranking->len, to);
	if (ranking->len)
		hint_print(to, "For one alone, give its times to --from and --to, or to a query.");
}

void busy_intervals_add_json(json_object *report, const struct profile *profile, guint limit)
{
	json_object *rows = set_child(report, "busiest_intervals", json_object_new_array());
	g_autoptr(GArray) ranking = rank_busy_intervals(profile, MIN(limit, MOST_JSON_ROWS));
	for (guint i = 0; i < ranking->len; i++) {
		const struct busy_interval *interval =
			&g_array_index(ranking, struct busy_interval, i);
		json_object *row = add_row(rows);
		set_number(row, "start_unix_time", interval->start);
		set_number(row, "end_unix_time", interval->end);
		set_number(row, "weight", interval->weight);
		set_real(row, "cpus", busy_cpus(interval));
		set_text(row, "program", profile_string(profile, interval->program));
		set_share(row, "program_share", interval->program_weight, interval->weight);
		set_text(row, "function", function_name(profile, interval));
		set_share(row, "function_share", interval->function_weight, interval->weight);
	}
}
