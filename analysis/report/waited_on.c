/* Shows the sums of profile/wait_objects.h. */
#include "analysis/report/waited_on.h"

#include "analysis/profile/wait_objects.h"
#include "analysis/report/json_fields.h"
#include "base/text/figures.h"
#include "base/text/table.h"

void waited_on_print(const struct profile *profile, guint limit, FILE *to)
{
	g_autoptr(GArray) ranking = rank_wait_objects(profile);
	const struct wait_object_rank *ranks = (const void *)ranking->data;
	bool has_threads = ranking->len && ranks[0].program;
	g_autoptr(table) table = table_new(has_threads ? ">Share|>Time|?>Threads|=Program|=Waits on"
						       : ">Share|>Time|=Waits on");
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		table_add(table, figure_share(ranks[i].amount.weight, profile->total.weight).text);
		table_add(table, figure_time(ranks[i].amount.weight).text);
		if (has_threads) {
			table_add(table, figure_count(ranks[i].thread_count).text);
			table_add(table, profile_string(profile, ranks[i].program));
		}
		table_add(table, profile_wait_object_name(profile, ranks[i].object));
	}
	table_print_section("What threads wait on", table, ranking->len, limit, to);
}

void waited_on_add_json(json_object *report, const struct profile *profile, guint limit)
{
	json_object *rows = set_child(report, "waited_on", json_object_new_array());
	g_autoptr(GArray) ranking = rank_wait_objects(profile);
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct wait_object_rank *rank =
			&g_array_index(ranking, struct wait_object_rank, i);
		json_object *row = add_row(rows);
		set_text(row, "kind", profile_wait_object_kind(profile, rank->object));
		set_text(row, "name", profile_wait_object_name(profile, rank->object));
		set_text(row, "program", profile_string(profile, rank->program));
		set_number(row, "threads", rank->thread_count);
		set_number(row, "samples", rank->amount.samples);
		set_number(row, "weight", rank->amount.weight);
		set_share(row, "share", rank->amount.weight, profile->total.weight);
	}
}
