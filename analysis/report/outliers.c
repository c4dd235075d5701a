/* Shows the lists of profile/outliers.h, with times as --from and --to take them. */
#include "analysis/report/outliers.h"

#include <inttypes.h>

#include "analysis/profile/outliers.h"
#include "analysis/report/json_fields.h"
#include "base/clock.h"
#include "base/text/figures.h"
#include "base/text/table.h"
#include "base/text/wrap.h"

/* Up to the report's usual limit, these tables stay shorter than the others. */
#define USUAL_LIMIT 20
#define USUAL_ROWS 10

static guint count_rows(guint available, guint limit)
{
	return MIN(available, limit <= USUAL_LIMIT ? MIN(limit, USUAL_ROWS) : limit);
}

/* Rounded outwards to @decimals, so that the range holds both ends. */
static void add_range(struct table *table, int64_t start, int64_t end, int decimals)
{
	uint64_t per_second = 1;
	for (int i = 0; i < decimals; i++)
		per_second *= 10;
	uint64_t unit = SECOND / per_second;
	const uint64_t steps[] = { MAX(start, 0) / unit, MAX(end, 0) / unit + 1 };
	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
		table_add_printf(table, "%" PRIu64 ".%0*" PRIu64 "s", steps[i] / per_second,
				 decimals, steps[i] % per_second);
}

void outliers_print_spans(const struct profile *profile, guint limit, FILE *to)
{
	const struct slow_span *spans = (const void *)profile->slowest_spans->data;
	guint count = count_rows(profile->slowest_spans->len, limit);
	bool has_labels = false;
	for (guint i = 0; i < count; i++)
		has_labels |= spans[i].labels != 0;
	g_autoptr(table) table = table_new(has_labels ? ">Time|>From|>To|>TID|=Span|=Labels"
						      : ">Time|>From|>To|>TID|=Span");
	for (guint i = 0; i < count; i++) {
		table_add(table, figure_time(spans[i].end - spans[i].start).text);
		add_range(table, spans[i].start, spans[i].end, 6);
		table_add_printf(table, "%u", spans[i].tid);
		table_add(table, profile_string(profile, spans[i].name));
		if (has_labels)
			table_add(table, profile_string(profile, spans[i].labels));
	}
	table_print_section("Slowest spans", table, count, count, to);
	if (count > 1 && profile->total.samples &&
	    profile->total.weight == profile->recorded.weight)
		hint_print(to, "For the profile of slow spans alone, use `profd report "
			       "--slower-than TIME`.");
}

void outliers_print_waits(const struct profile *profile, guint limit, FILE *to)
{
	g_autoptr(GArray) ranking = rank_long_waits(profile);
	guint count = count_rows(ranking->len, limit);
	g_autoptr(table) table = table_new(">Time|>From|>To|>TID|?=Process|=In|Function");
	bool has_cut = false;
	for (guint i = 0; i < count; i++) {
		const struct ranked_wait *ranked = &g_array_index(ranking, struct ranked_wait, i);
		const struct long_wait *wait = &ranked->wait;
		const struct profile_thread *thread =
			profile_thread(profile, ranked->context->thread);
		has_cut |= wait->is_cut;
		table_add_printf(table, "%s%s", wait->is_cut ? ">" : "",
				 figure_time(wait->end - wait->start).text);
		add_range(table, wait->start, wait->end, 3);
		table_add_printf(table, "%u", thread->tid);
		table_add(table, profile_string(profile, thread->process_name));
		table_add(table, *ranked->call ? ranked->call : state_name(ranked->context->state));
		table_add(table, ranked->function);
	}
	table_print_section("Longest waits", table, count, count, to);
	if (has_cut)
		hint_print(to, "A wait with > may go on beyond the time that is shown.");
}

static json_object *add_timed_row(json_object *rows, int64_t start, int64_t end)
{
	json_object *row = add_row(rows);
	set_number(row, "duration", end - start);
	set_number(row, "from", MAX(start, 0));
	set_number(row, "to", MAX(end, 0) + 1);
	return row;
}

static void add_spans(json_object *rows, const struct profile *profile, guint limit)
{
	for (guint i = 0; i < MIN(profile->slowest_spans->len, limit); i++) {
		const struct slow_span *span =
			&g_array_index(profile->slowest_spans, struct slow_span, i);
		json_object *row = add_timed_row(rows, span->start, span->end);
		set_number(row, "pid", span->pid);
		set_number(row, "tid", span->tid);
		set_text(row, "name", profile_string(profile, span->name));
		set_text(row, "labels", profile_string(profile, span->labels));
	}
}

static void add_waits(json_object *rows, const struct profile *profile, guint limit)
{
	g_autoptr(GArray) ranking = rank_long_waits(profile);
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct ranked_wait *ranked = &g_array_index(ranking, struct ranked_wait, i);
		const struct profile_thread *thread =
			profile_thread(profile, ranked->context->thread);
		json_object *row = add_timed_row(rows, ranked->wait.start, ranked->wait.end);
		set_child(row, "cut", json_object_new_boolean(ranked->wait.is_cut));
		set_number(row, "pid", thread->pid);
		set_number(row, "tid", thread->tid);
		set_text(row, "state", state_name(ranked->context->state));
		set_text(row, "call", ranked->call);
		set_text(row, "function", ranked->function);
	}
}

void outliers_add_json(json_object *report, const struct profile *profile, guint limit)
{
	add_spans(set_child(report, "slowest_spans", json_object_new_array()), profile, limit);
	add_waits(set_child(report, "longest_waits", json_object_new_array()), profile, limit);
}
