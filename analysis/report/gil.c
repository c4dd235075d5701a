/* Shows the sums of profile/gil.h. */
#include "analysis/report/gil.h"

#include "analysis/profile/gil.h"
#include "analysis/report/json_fields.h"
#include "base/text/figures.h"
#include "base/text/table.h"

void gil_print(const struct profile *profile, guint limit, FILE *to)
{
	g_autoptr(GArray) ranking = rank_gil(profile);
	if (!ranking->len)
		return;
	const struct gil_rank *ranks = (const void *)ranking->data;
	bool has_unknown = false;
	for (guint i = 0; i < MIN(ranking->len, limit); i++)
		has_unknown |= ranks[i].unknown > 0;
	g_autoptr(table) table =
		table_new(has_unknown ? ">Held|>Time|>Waited|>Time|>Unknown|>PID|>TID|Thread"
				      : ">Held|>Time|>Waited|>Time|>PID|>TID|Thread");
	for (const struct gil_rank *rank = ranks; rank < ranks + MIN(ranking->len, limit); rank++) {
		const struct profile_thread *thread = profile_thread(profile, rank->thread);
		table_add(table, figure_share(rank->held, rank->whole).text);
		table_add(table, figure_time(rank->held).text);
		table_add(table, figure_share(rank->awaited, rank->whole).text);
		table_add(table, figure_time(rank->awaited).text);
		if (has_unknown)
			table_add(table, figure_share(rank->unknown, rank->whole).text);
		table_add_printf(table, "%u", thread->pid);
		table_add_printf(table, "%u", thread->tid);
		table_add(table, profile_string(profile, thread->name));
	}
	table_print_section("The GIL, as a share of each thread's time", table, ranking->len, limit,
			    to);
}

void gil_add_json(json_object *report, const struct profile *profile, guint limit)
{
	json_object *rows = set_child(report, "gil", json_object_new_array());
	g_autoptr(GArray) ranking = rank_gil(profile);
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct gil_rank *rank = &g_array_index(ranking, struct gil_rank, i);
		const struct profile_thread *thread = profile_thread(profile, rank->thread);
		json_object *row = add_row(rows);
		set_number(row, "pid", thread->pid);
		set_number(row, "tid", thread->tid);
		set_text(row, "name", profile_string(profile, thread->name));
		set_number(row, "weight", rank->whole);
		set_number(row, "held_weight", rank->held);
		set_share(row, "held_share", rank->held, rank->whole);
		set_number(row, "waited_weight", rank->awaited);
		set_share(row, "waited_share", rank->awaited, rank->whole);
		set_number(row, "unknown_weight", rank->unknown);
		set_share(row, "unknown_share", rank->unknown, rank->whole);
	}
}
