/* Shows the sums of profile/blame/blame_ranking.h. */
#include "analysis/report/blame.h"

#include "analysis/profile/blame/blame_ranking.h"
#include "analysis/report/json_fields.h"
#include "base/text/figures.h"
#include "base/text/table.h"
#include "base/text/wrap.h"

/* Unless blame is the chosen metric, the table shares the first screen. */
#define SHORT_TABLE_ROWS 5

static const char *function_name(const struct profile *blame, uint32_t id)
{
	return id ? profile_string(blame, profile_function(blame, id)->name) : "";
}

/* Empty where it is not known. */
static char *waker_name(const struct profile *blame, struct blame_link link)
{
	const char *marker = function_name(blame, link.marker);
	if (!g_str_has_prefix(marker, BLAME_PREFIX) || !g_str_has_suffix(marker, "]"))
		return g_strdup("");
	return g_strndup(marker + strlen(BLAME_PREFIX), strlen(marker) - strlen(BLAME_PREFIX "]"));
}

static void add_chain(struct table *table, const struct profile *blame,
		      const struct blame_rank *rank)
{
	g_autoptr(GString) wakers = g_string_new(NULL);
	const struct blame_link *culprit = rank->chain;
	for (const struct blame_link *link = rank->chain; link < rank->chain + rank->length;
	     link++) {
		g_autofree char *name = waker_name(blame, *link);
		const char *brief =
			g_str_has_prefix(name, "thread ") ? strchr(name, ' ') + 1 : name;
		g_string_append_printf(wakers, "%s%s", wakers->len ? " > " : "",
				       *brief ? brief : "?");
		if (link->function || link->callee)
			culprit = link;
	}
	table_add(table, wakers->str);
	table_add_printf(table, culprit->tid ? "%u" : "-", culprit->tid);
	table_add(table, function_name(blame, culprit->callee));
	const char *nothing = culprit->kind == WAKER(THREAD) ? "?" : "-";
	table_add(table, culprit->function ? function_name(blame, culprit->function) : nothing);
}

static void print_rest(const uint64_t by_kind[WAKER_KIND_LIMIT], uint64_t total, FILE *to)
{
	static const struct {
		uint32_t kind;
		const char *text;
	} rests[] = { { WAKER(TIMER), "for timers" },
		      { WAKER_NONE_YET, "still waiting at the end" },
		      { WAKER(UNKNOWN), "waker not known" } };
	g_autoptr(GString) text = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(rests); i++)
		if (by_kind[rests[i].kind])
			g_string_append_printf(text, "%s%s %s", text->len ? ", " : "",
					       figure_share(by_kind[rests[i].kind], total).text,
					       rests[i].text);
	if (text->len)
		wrap_print(to, "", 2, "Other waits: %s.", text->str);
}

void blame_print(const struct profile *profile, guint limit, FILE *to)
{
	const struct profile *blame = profile_part(profile, METRIC_BLAME);
	limit = blame == profile ? limit : MIN(limit, SHORT_TABLE_ROWS);
	g_autoptr(GArray) ranking = rank_blame(blame);
	g_autoptr(table) table =
		table_new("?>Share|>Time|=Thread|*Waits in|=For|?>TID|?*Mostly in|Within");
	uint64_t by_kind[WAKER_KIND_LIMIT] = { 0 };
	guint count = 0;
	for (guint i = 0; i < ranking->len; i++) {
		const struct blame_rank *rank = &g_array_index(ranking, struct blame_rank, i);
		uint32_t kind = rank->chain[0].kind;
		by_kind[kind] += rank->amount.weight;
		/* Idle threads would fill the table. */
		if (kind == WAKER(TIMER) || kind == WAKER(UNKNOWN) || kind == WAKER_NONE_YET ||
		    count++ >= limit)
			continue;
		table_add(table, figure_share(rank->amount.weight, blame->total.weight).text);
		table_add(table, figure_time(rank->amount.weight).text);
		table_add(table, profile_string(blame, rank->thread_name));
		table_add(table, rank->function ? function_name(blame, rank->function) : "?");
		add_chain(table, blame, rank);
	}
	table_print_section("Who was waited for", table, count, limit, to);
	if (ranking->len && !count)
		fputs("\nNo thread is known to have waited for another.\n", to);
	if (!ranking->len && blame != profile && blame->recorded.samples &&
	    profile->total.weight == profile->recorded.weight)
		fputs("\n`profd report --metric blame` says who was waited for.\n", to);
	print_rest(by_kind, blame->total.weight, to);
}

static void add_link(json_object *chain, const struct profile *blame, struct blame_link link)
{
	static const char *const kinds[WAKER_KIND_LIMIT] = {
		[WAKER(THREAD)] = "thread",	    [WAKER(OUTSIDER)] = "outsider",
		[WAKER(TIMER)] = "timer",	    [WAKER(DISK)] = "disk",
		[WAKER(NETWORK)] = "network",	    [WAKER(INTERRUPT)] = "interrupt",
		[WAKER_NONE_YET] = "still_waiting", [WAKER_CPU] = "cpu",
	};
	json_object *row = add_row(chain);
	g_autofree char *name = waker_name(blame, link);
	set_text(row, "kind", kinds[link.kind] ?: "unknown");
	set_text(row, "name", name);
	set_number(row, "tid", link.tid);
	set_text(row, "function", function_name(blame, link.function));
	set_text(row, "callee", function_name(blame, link.callee));
}

void blame_add_json(json_object *report, const struct profile *profile, guint limit)
{
	const struct profile *blame = profile_part(profile, METRIC_BLAME);
	json_object *rows = set_child(report, "blame", json_object_new_array());
	g_autoptr(GArray) ranking = rank_blame(blame);
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct blame_rank *rank = &g_array_index(ranking, struct blame_rank, i);
		json_object *row = add_row(rows);
		set_text(row, "process", profile_string(blame, rank->process_name));
		set_text(row, "thread", profile_string(blame, rank->thread_name));
		set_text(row, "function", function_name(blame, rank->function));
		json_object *chain = set_child(row, "chain", json_object_new_array());
		for (uint32_t j = 0; j < rank->length; j++)
			add_link(chain, blame, rank->chain[j]);
		set_number(row, "weight", rank->amount.weight);
		set_share(row, "share", rank->amount.weight, blame->total.weight);
	}
}
