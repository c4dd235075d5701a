/* Shows the sums of profile/task_waits.h. */
#include "analysis/report/tasks.h"

#include "analysis/profile/task_waits.h"
#include "analysis/report/json_fields.h"
#include "base/text/figures.h"
#include "base/text/printable.h"
#include "base/text/table.h"
#include "base/text/wrap.h"

/* From here on, the fraction of an average count is only noise. */
#define MANY_TASKS 100

static const struct profile_function *function_of(const struct profile *profile,
						  const struct task_wait *rank)
{
	static const struct profile_function none;
	return rank->wait.function ? profile_function(profile, rank->wait.function) : &none;
}

void tasks_print(const struct profile *profile, guint limit, FILE *to)
{
	g_autoptr(GArray) ranking = rank_task_waits(profile);
	if (!ranking->len)
		return;
	const struct task_wait *ranks = (const void *)ranking->data;
	const char *kind = profile_string(profile, ranks->kind);
	g_autoptr(table) table = table_new(">Share|>Count|?State|=In|?Module|Function");
	for (const struct task_wait *rank = ranks; rank < ranks + MIN(ranking->len, limit);
	     rank++) {
		kind = rank->kind == ranks->kind ? kind : "tasks";
		double count = task_wait_count(profile, rank);
		table_add(table, figure_share(rank->amount.weight, profile->total.weight).text);
		if (count < MANY_TASKS)
			table_add_printf(table, "%.2f", count);
		else
			table_add(table, figure_count((uint64_t)(count + 0.5)).text);
		table_add(table, state_name(rank->wait.state));
		table_add(table, rank->wait.call ? profile_string(profile, rank->wait.call) : "-");
		table_add(table, profile_string(profile, function_of(profile, rank)->module));
		table_add(table, profile_string(profile, function_of(profile, rank)->name));
	}
	g_autofree char *printable = printable_new(kind);
	g_autofree char *title =
		g_strdup_printf("Where %.20s wait, and how many on average", printable);
	table_print_section(title, table, ranking->len, limit, to);
}

void tasks_print_hint(const struct profile *profile, FILE *to)
{
	const char *missing = profile_missing_tasks(profile);
	if (missing)
		hint_print(to, "Waiting %s are on no thread. To see them, record with --tasks.",
			   missing);
}

void tasks_add_json(json_object *report, const struct profile *profile, guint limit)
{
	json_object *rows = set_child(report, "tasks", json_object_new_array());
	g_autoptr(GArray) ranking = rank_task_waits(profile);
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct task_wait *rank = &g_array_index(ranking, struct task_wait, i);
		json_object *row = add_row(rows);
		set_text(row, "kind", profile_string(profile, rank->kind));
		set_text(row, "state", state_name(rank->wait.state));
		set_text(row, "reason", profile_string(profile, rank->wait.call));
		set_text(row, "function",
			 profile_string(profile, function_of(profile, rank)->name));
		set_text(row, "module",
			 profile_string(profile, function_of(profile, rank)->module));
		set_number(row, "weight", rank->amount.weight);
		set_share(row, "share", rank->amount.weight, profile->total.weight);
		set_real(row, "average_count", task_wait_count(profile, rank));
	}
}
