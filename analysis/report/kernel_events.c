/* docs/viewing.md lists the keys of the JSON. */
#include "analysis/report/kernel_events.h"

#include <string.h>

#include "analysis/profile/foreign.h"
#include "analysis/profile/hit_ranking.h"
#include "analysis/report/json_fields.h"
#include "analysis/report/report.h"
#include "base/clock.h"
#include "base/text/wrap.h"

/* Of the tables of calls and of files, unless all rows are asked for. */
#define MOST_SIDE_ROWS 10

static uint64_t total_of(struct hit_parts parts, enum hit_measure measure)
{
	return parts.each[measure] ? parts.each[measure]->total.weight : 0;
}

static double rate_of(const struct profile *profile, const struct profile *part)
{
	return profile->duration ? (double)part->total.weight * SECOND / (double)profile->duration
				 : 0;
}

/* By how much the hits' weights were changed to meet the kernel's count. */
static double fitting_of(const struct profile *part)
{
	const struct hit_metric *metric = part->hits;
	return metric->weights ? (double)(part->total.weight - metric->without_stack) /
					 (double)metric->weights
			       : 1;
}

/* The measure of --metric, if that is one of this event's. */
static enum hit_measure order_of(const struct profile *profile, struct hit_parts parts)
{
	return profile->hits && parts.each[profile->hits->measure] == profile
		       ? profile->hits->measure
		       : HIT_COUNT;
}

static char *describe_sampling(const struct profile *part)
{
	g_autofree char *total =
		part->hits->is_counted
			? g_strdup_printf("The total is the kernel's; the weights were scaled by "
					  "%.3f to meet it.",
					  fitting_of(part))
			: g_strdup("The total is an estimate too.");
	return g_strdup_printf("Sampled: the shares are estimated from %s hit%s. %s",
			       figure_count(part->total.samples).text,
			       part->total.samples == 1 ? "" : "s", total);
}

GPtrArray *kernel_event_doubts(const struct profile *part)
{
	const struct hit_metric *metric = part->hits;
	GPtrArray *doubts = g_ptr_array_new_with_free_func(g_free);
	if (!metric)
		return doubts;
	if (metric->is_sampled)
		g_ptr_array_add(doubts, describe_sampling(part));
	if (metric->without_stack)
		g_ptr_array_add(doubts,
				g_strdup_printf(NO_STACK_NAME
						" is %s that the kernel counted and no hit "
						"stands for: hits were lost, or not taken.",
						figure_weight(part, metric->without_stack).text));
	if (hit_metric_is_multiplexed(metric) && metric->time_running)
		g_ptr_array_add(
			doubts,
			g_strdup_printf(
				"Multiplexed: the counter ran for %s of the time, and its figures "
				"are "
				"scaled up by %.2f. Record fewer counters at once for exact ones.",
				figure_share(metric->time_running, metric->time_enabled).text,
				(double)metric->time_enabled / (double)metric->time_running));
	else if (hit_metric_is_multiplexed(metric))
		g_ptr_array_add(doubts, g_strdup("Not counted: the counter never got the hardware. "
						 "Record fewer counters at once."));
	return doubts;
}

static char *describe_totals(const struct profile *profile, struct hit_parts parts)
{
	const struct profile *part = parts.each[HIT_COUNT];
	GString *title = g_string_new(NULL);
	g_string_printf(title, "%s: %s", part->hits->event,
			figure_weight(part, part->total.weight).text);
	if (part->hits->kind == HIT_KIND(SYSCALL))
		g_string_append(title, part->total.weight == 1 ? " call" : " calls");
	else
		g_string_append(title, " in all");
	double rate = MIN(rate_of(profile, part), 0x1p62);
	if (rate >= 10)
		g_string_append_printf(title, ", %s a second",
				       figure_weight(part, (uint64_t)(rate + 0.5)).text);
	else if (rate > 0)
		g_string_append_printf(title, ", %.2g a second", rate);
	for (enum hit_measure measure = HIT_TIME; measure < HIT_MEASURES; measure++)
		if (total_of(parts, measure))
			g_string_append_printf(
				title, ", %s",
				figure_weight(parts.each[measure], total_of(parts, measure)).text);
	return g_string_free(title, FALSE);
}

static void add_line(struct table *table, const struct hit_rank *rank)
{
	if (rank->line)
		table_add_printf(table, "%s:%u", end_of_path(rank->file, 0), rank->line);
	else
		table_add(table, "");
}

static void print_ranking(const struct profile *profile, struct hit_parts parts,
			  enum hit_subject by, const char *title, guint limit, FILE *to)
{
	static const char *const subjects[] = { "?Module|Function", "Call", "=File" };
	const bool has[HIT_MEASURES] = { true, total_of(parts, HIT_TIME),
					 total_of(parts, HIT_BYTES) };
	enum hit_measure order = order_of(profile, parts);
	g_autoptr(GArray) ranking = rank_hits(parts, by, order);
	guint count = ranking->len;
	hit_ranking_cut(ranking, parts, limit);
	bool has_lines = false;
	for (guint i = 0; i < ranking->len; i++)
		has_lines |= g_array_index(ranking, struct hit_rank, i).line > 0;
	g_autofree char *headings = g_strconcat(
		">Share|", parts.each[HIT_COUNT]->metric->unit == UNIT_TIME ? ">Time|" : ">Count|",
		has[HIT_TIME] ? ">Time|" : "", has[HIT_BYTES] ? ">Bytes|" : "",
		has_lines ? "?Line|" : "", subjects[by], NULL);
	g_autoptr(table) table = table_new(headings);
	for (guint i = 0; i < ranking->len; i++) {
		const struct hit_rank *rank = &g_array_index(ranking, struct hit_rank, i);
		table_add(table, figure_share(rank->sums[order], total_of(parts, order)).text);
		for (enum hit_measure measure = 0; measure < HIT_MEASURES; measure++) {
			uint64_t sum = rank->sums[measure];
			if (has[measure])
				table_add(table,
					  sum ? figure_weight(parts.each[measure], sum).text : "-");
		}
		if (has_lines)
			add_line(table, rank);
		if (by == HITS_BY_SITE)
			table_add_module(table, rank->module);
		table_add(table, rank->name);
	}
	table_print_section(title, table, count, limit, to);
}

/* The collectors tell only in a note of the processes and threads that were probed late or never.
 */
static bool lacks_probe_hits(const struct profile *profile, const struct hit_metric *metric)
{
	bool is_probe = metric->kind == HIT_KIND(UPROBE) || metric->kind == HIT_KIND(USDT);
	for (uint32_t id = 1; is_probe && id <= profile->notes.count; id++)
		if (g_str_has_prefix(profile_note(profile, id), "the probes' counts lack") ||
		    g_str_has_prefix(profile_note(profile, id), "probes miss"))
			return true;
	return false;
}

static void print_event(const struct profile *profile, struct hit_parts parts, guint limit,
			FILE *to)
{
	const struct profile *part = parts.each[HIT_COUNT];
	const struct hit_metric *metric = part->hits;
	g_autofree char *title = describe_totals(profile, parts);
	if (part->rows.count)
		print_ranking(profile, parts, HITS_BY_SITE, title, limit, to);
	else
		wrap_print(to, "\n", 2, "%s", title);
	g_autoptr(GPtrArray) doubts = kernel_event_doubts(parts.each[order_of(profile, parts)]);
	for (guint i = 0; i < doubts->len; i++)
		hint_print(to, "%s", (char *)doubts->pdata[i]);
	if (lacks_probe_hits(profile, metric))
		hint_print(to, "Some hits may be missing: not all was probed all the time. "
			       "The notes say why.");
	if (!part->recorded.weight && metric->kind == HIT_KIND(UPROBE))
		hint_print(to, "A probe does not see the calls that were inlined.");
	if (metric->cost)
		hint_print(to, "Watching it took about %s from the target.",
			   figure_time(metric->cost).text);

	limit = limit == G_MAXUINT ? limit : MIN(limit, MOST_SIDE_ROWS);
	g_autofree char *calls = g_strconcat(metric->event, " by call", NULL);
	g_autofree char *files = g_strconcat(metric->event, " by file", NULL);
	if (strpbrk(metric->event, "*?["))
		print_ranking(profile, parts, HITS_BY_CALL, calls, limit, to);
	print_ranking(profile, parts, HITS_BY_FILE, files, limit, to);
}

void kernel_events_print(const struct profile *profile, guint limit, FILE *to)
{
	g_autoptr(GArray) events = profile_kernel_events(profile);
	for (guint i = 0; i < events->len; i++)
		print_event(profile, g_array_index(events, struct hit_parts, i), limit, to);
}

static void set_sums(json_object *object, struct hit_parts parts, const uint64_t *sums)
{
	static const char *const keys[HIT_MEASURES] = { "count", "time", "bytes" };
	for (enum hit_measure measure = 0; measure < HIT_MEASURES; measure++)
		if (parts.each[measure])
			set_number(object, keys[measure], sums[measure]);
}

static json_object *list_ranking(const struct profile *profile, struct hit_parts parts,
				 enum hit_subject by, guint limit)
{
	json_object *rows = json_object_new_array();
	g_autoptr(GArray) ranking = rank_hits(parts, by, order_of(profile, parts));
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct hit_rank *rank = &g_array_index(ranking, struct hit_rank, i);
		json_object *row = add_row(rows);
		set_text(row, by == HITS_BY_SITE ? "function" : "name", rank->name);
		if (by == HITS_BY_SITE) {
			set_text(row, "module", rank->module);
			set_text(row, "file", rank->file);
			set_number(row, "line", rank->line);
		}
		set_sums(row, parts, rank->sums);
		set_number(row, "hits", rank->hits);
		set_share(row, "share", rank->sums[HIT_COUNT], total_of(parts, HIT_COUNT));
	}
	return rows;
}

static void describe_event(json_object *row, const struct profile *profile, struct hit_parts parts,
			   guint limit)
{
	static const char *const kinds[] = { "software",   "hardware", "syscall",
					     "tracepoint", "uprobe",   "usdt" };
	const struct profile *part = parts.each[HIT_COUNT];
	const struct hit_metric *metric = part->hits;
	set_text(row, "name", metric->event);
	set_text(row, "kind", metric->kind < G_N_ELEMENTS(kinds) ? kinds[metric->kind] : "unknown");
	set_text(row, "unit", profile_unit_name(part));
	set_sums(row, parts,
		 (uint64_t[]){ total_of(parts, HIT_COUNT), total_of(parts, HIT_TIME),
			       total_of(parts, HIT_BYTES) });
	set_real(row, "rate", rate_of(profile, part));
	set_number(row, "hits", part->total.samples);
	set_child(row, "sampled", json_object_new_boolean(metric->is_sampled));
	set_child(row, "counted", json_object_new_boolean(metric->is_counted));
	set_number(row, "hit_weight", metric->weights);
	set_number(row, "without_stack", metric->without_stack);
	bool is_multiplexed = hit_metric_is_multiplexed(metric);
	set_child(row, "multiplexed", json_object_new_boolean(is_multiplexed));
	set_real(row, "running_share",
		 is_multiplexed ? (double)metric->time_running / (double)metric->time_enabled : 1);
	set_number(row, "cost", metric->cost);
	set_child(row, "sites", list_ranking(profile, parts, HITS_BY_SITE, limit));
	if (metric->kind != HIT_KIND(SYSCALL))
		return;
	set_child(row, "calls", list_ranking(profile, parts, HITS_BY_CALL, limit));
	set_child(row, "files", list_ranking(profile, parts, HITS_BY_FILE, limit));
}

void kernel_events_add_json(json_object *report, const struct profile *profile, guint limit)
{
	json_object *rows = set_child(report, "kernel_events", json_object_new_array());
	g_autoptr(GArray) events = profile_kernel_events(profile);
	for (guint i = 0; i < events->len; i++)
		describe_event(add_row(rows), profile, g_array_index(events, struct hit_parts, i),
			       limit);
	set_number(report, "lost_hits",
		   profile_lost(profile, PROFD__V1__LOSS_UNIT__LOSS_UNIT_KERNEL_HITS));
}

char *kernel_events_list_metrics(const struct profile *profile)
{
	GString *list = g_string_new(NULL);
	for (size_t i = METRIC_COUNT; i < profile->part_count; i++)
		g_string_append_printf(list, "%s%s", list->len ? ", " : "",
				       profile_part(profile, i)->metric->name);
	return g_string_free(list, FALSE);
}
