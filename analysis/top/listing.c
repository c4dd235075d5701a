/* Columns have fixed widths, so that a table stands still while its figures change. */
#include "analysis/top/listing.h"

#include <string.h>

#include "analysis/annotation/rows.h"
#include "analysis/profile/order.h"
#include "analysis/profile/ranking.h"
#include "analysis/profile/source_files.h"
#include "analysis/profile/splits.h"
#include "analysis/profile/task_waits.h"
#include "analysis/report/quality.h"
#include "analysis/report/report.h"
#include "base/clock.h"
#include "base/text/printable.h"

#define NAME_WIDTH 18
#define SENTENCE_WIDTH 79
#define OVERLAP " (recursive, so they overlap)"
#define SHARE_FORMAT "%7s %8s "

static void clear_row(void *data)
{
	struct listing_row *row = data;
	g_free(row->text);
	g_free(row->key);
}

static GArray *new_listing(void)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct listing_row));
	g_array_set_clear_func(rows, clear_row);
	return rows;
}

/* Ends @line with a name in a column and one that may be long. Takes @line and @row's key. */
static void add_row(GArray *rows, GString *line, const char *first, const char *last,
		    struct listing_row row)
{
	g_autofree char *printable = printable_new(first);
	size_t room = NAME_WIDTH, length = printable_fit(printable, &room);
	g_string_append_printf(line, " %.*s%*s  ", (int)length, printable, (int)room, "");
	row.last_column = line->len;
	printable_append(line, last);
	row.text = g_string_free(line, FALSE);
	g_array_append_val(rows, row);
}

static GString *start_heading(const struct profile *profile, const char *share)
{
	GString *line = g_string_new(NULL);
	g_string_printf(line, SHARE_FORMAT, share, weight_heading(profile));
	return line;
}

/* A count of up to 8 characters. */
static struct figure figure_in_column(const struct profile *profile, uint64_t weight)
{
	struct figure figure = figure_weight(profile, weight);
	if (profile->metric->unit != UNIT_COUNT || weight < 1000000)
		return figure;
	const char *prefix = "MGTPE";
	uint64_t unit = 1000000;
	for (; weight / unit >= 1000; unit *= 1000)
		prefix++;
	g_snprintf(figure.text, sizeof(figure.text), "%.1f %c", (double)weight / (double)unit,
		   *prefix);
	return figure;
}

static GString *append_share(GString *line, const struct profile *profile, uint64_t weight)
{
	g_string_append_printf(line, SHARE_FORMAT, figure_share(weight, profile->total.weight).text,
			       figure_in_column(profile, weight).text);
	return line;
}

static char *function_key(const struct profile *profile, uint32_t id)
{
	const struct profile_function *function = profile_function(profile, id);
	return g_strdup_printf("%u\n%s\n%s", function->kind,
			       profile_string(profile, function->path),
			       profile_string(profile, function->name));
}

static void add_function(GArray *rows, GString *line, const struct profile *profile, uint32_t id)
{
	const struct profile_function *function = profile_function(profile, id);
	/* Of a source file's path, the end says most. */
	g_autofree char *brief = module_for_column(profile_string(profile, function->module));
	const char *module = brief;
	for (const char *slash; strlen(module) > NAME_WIDTH && (slash = strchr(module, '/'));)
		module = slash + 1;
	add_row(rows, line, module, profile_string(profile, function->name),
		(struct listing_row){ .key = function_key(profile, id) });
}

static void add_ranked_heading(GArray *rows, const struct profile *profile)
{
	GString *line = start_heading(profile, "Self");
	g_string_append_printf(line, SHARE_FORMAT, "Total", weight_heading(profile));
	add_row(rows, line, "Module", "Function", (struct listing_row){ 0 });
}

static void add_ranked(GArray *rows, const struct profile *profile, const struct rank *rank)
{
	GString *line = append_share(g_string_new(NULL), profile, rank->self.weight);
	add_function(rows, append_share(line, profile, rank->total.weight), profile,
		     rank->place.function);
}

static GArray *list_task_waits(const struct profile *profile, guint limit)
{
	GArray *rows = new_listing();
	GString *line = g_string_new(NULL);
	g_string_printf(line, SHARE_FORMAT " %-*s", "Share", "Count", NAME_WIDTH, "In");
	add_row(rows, line, "Module", "Function", (struct listing_row){ 0 });
	g_autoptr(GArray) ranking = rank_task_waits(profile);
	for (guint i = 0; i < ranking->len && rows->len <= limit; i++) {
		const struct task_wait *rank = &g_array_index(ranking, struct task_wait, i);
		if (!rank->wait.function)
			continue;
		g_autofree char *reason =
			printable_new(rank->wait.call ? profile_string(profile, rank->wait.call)
						      : state_name(rank->wait.state));
		size_t room = NAME_WIDTH, length = printable_fit(reason, &room);
		line = g_string_new(NULL);
		g_string_printf(line, "%7s %8.1f  %.*s%*s",
				figure_share(rank->amount.weight, profile->total.weight).text,
				task_wait_count(profile, rank), (int)length, reason, (int)room, "");
		add_function(rows, line, profile, rank->wait.function);
	}
	return rows;
}

GArray *list_functions(const struct profile *profile, bool by_total, guint limit)
{
	if (!by_total && profile_task_weight(profile))
		return list_task_waits(profile, limit);
	GArray *rows = new_listing();
	g_autoptr(GArray) ranking = rank_profile(profile, BY_FUNCTION);
	if (by_total)
		ranking_sort_by_total(ranking);
	add_ranked_heading(rows, profile);
	for (guint i = 0; i < MIN(ranking->len, limit); i++)
		add_ranked(rows, profile, &g_array_index(ranking, struct rank, i));
	return rows;
}

static void add_thread_heading(GArray *rows, GString *line)
{
	g_string_append_printf(line, "%7s %8s ", "PID", "TID");
	add_row(rows, line, "Process", "Thread", (struct listing_row){ 0 });
}

static void add_thread(GArray *rows, GString *line, const struct profile *profile, uint32_t id)
{
	const struct profile_thread *thread = profile_thread(profile, id);
	g_string_append_printf(line, "%7u %8u ", thread->pid, thread->tid);
	char *key = g_strdup_printf("%u %u", thread->tid, thread->exec_count);
	add_row(rows, line, profile_string(profile, thread->process_name),
		profile_string(profile, thread->name),
		(struct listing_row){ .key = key, .tid = thread->tid });
}

static GArray *list_splits(const struct profile *profile, guint limit)
{
	GArray *rows = new_listing();
	add_thread_heading(rows, g_string_new("Running Runnable  Waiting "));
	g_autoptr(GArray) ranking = rank_thread_splits(profile);
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct thread_split *rank = &g_array_index(ranking, struct thread_split, i);
		GString *line = g_string_new(NULL);
		for (size_t part = 0; part < SPLIT_PARTS; part++)
			g_string_append_printf(
				line, "%*s ", part ? 8 : 7,
				figure_share(rank->split.weights[part], split_total(&rank->split))
					.text);
		add_thread(rows, line, profile, rank->thread);
	}
	return rows;
}

GArray *list_threads(const struct profile *profile, guint limit)
{
	if (profile_has_splits(profile))
		return list_splits(profile, limit);
	GArray *rows = new_listing();
	add_thread_heading(rows, start_heading(profile, "Share"));
	g_autoptr(GArray) ranking = rank_profile(profile, BY_THREAD);
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct rank *rank = &g_array_index(ranking, struct rank, i);
		add_thread(rows, append_share(g_string_new(NULL), profile, rank->self.weight),
			   profile, rank->number);
	}
	return rows;
}

struct neighbour {
	uint32_t function;
	/* The last row that counted, so that a recursion counts once. */
	uint32_t row;
	uint64_t weight;
};

static void count_neighbour(struct neighbour *all, uint32_t function, uint32_t row, uint64_t weight)
{
	if (function && all[function].row != row)
		all[function] = (struct neighbour){ function, row, all[function].weight + weight };
}

/* By the rule in profile/focus.h. Returns whether a stack holds @function twice. */
static bool find_neighbours(const struct profile *profile, uint32_t function,
			    struct neighbour *callers, struct neighbour *callees)
{
	bool recurses = false;
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		uint32_t callee = 0, calls = 0;
		for (uint32_t stack = row.stack; stack;
		     stack = profile_stack_parent(profile, stack)) {
			const struct profile_frame *frame =
				profile_frame(profile, profile_stack_frame(profile, stack));
			for (uint32_t i = 0; i < frame->line_count; i++) {
				uint32_t caller = frame->lines[i].function;
				if (callee == function)
					count_neighbour(callers, caller, id, row.amount.weight);
				if (caller == function)
					count_neighbour(callees, callee, id, row.amount.weight);
				calls += caller == function;
				callee = caller;
			}
		}
		recurses |= calls > 1;
	}
	return recurses;
}

static int compare_neighbours(const void *first, const void *second)
{
	const struct neighbour *a = first, *b = second;
	return COMPARE(b->weight, a->weight);
}

static void add_neighbours(GArray *rows, const struct profile *profile, const char *title,
			   struct neighbour *all, guint limit)
{
	uint32_t count = blob_table_count(&profile->functions) + 1;
	qsort(all, count, sizeof(*all), compare_neighbours);
	while (count && !all[count - 1].weight)
		count--;
	g_autofree char *heading = count > limit
					   ? g_strdup_printf("%s, %u of %u", title, limit, count)
					   : g_strdup(title);
	if (count)
		add_row(rows, start_heading(profile, "Total"), "Module", heading,
			(struct listing_row){ 0 });
	for (guint i = 0; i < MIN(count, limit); i++)
		add_function(rows, append_share(g_string_new(NULL), profile, all[i].weight),
			     profile, all[i].function);
}

static const struct rank *find_rank(const struct profile *profile, const GArray *ranking,
				    const char *key)
{
	for (guint i = 0; i < ranking->len; i++) {
		const struct rank *rank = &g_array_index(ranking, struct rank, i);
		g_autofree char *its_key = function_key(profile, rank->place.function);
		if (g_str_equal(its_key, key))
			return rank;
	}
	return NULL;
}

GArray *list_neighbours(const struct profile *profile, const char *key, guint limit)
{
	GArray *rows = new_listing();
	add_ranked_heading(rows, profile);
	g_autoptr(GArray) ranking = rank_profile(profile, BY_FUNCTION);
	const struct rank *rank = find_rank(profile, ranking, key);
	if (rank) {
		uint32_t count = blob_table_count(&profile->functions) + 1;
		g_autofree struct neighbour *callers = g_new0(struct neighbour, count);
		g_autofree struct neighbour *callees = g_new0(struct neighbour, count);
		bool recurses = find_neighbours(profile, rank->place.function, callers, callees);
		add_ranked(rows, profile, rank);
		add_neighbours(rows, profile, recurses ? "Callers" OVERLAP : "Callers", callers,
			       limit);
		add_neighbours(rows, profile, recurses ? "Callees" OVERLAP : "Callees", callees,
			       limit);
	}
	return rows;
}

/* Takes @text, which the screen cuts at its end. */
static void add_text(GArray *rows, char *text, const char *key)
{
	struct listing_row row = { text, strlen(text), .key = g_strdup(key) };
	g_array_append_val(rows, row);
}

static void add_sentences(GArray *rows, const char *text)
{
	g_autofree char *line = g_strdelimit(g_strdup(text), "\n", ' ');
	g_autofree char *printable = printable_new(line);
	for (const char *rest = printable; *rest; rest += *rest == ' ') {
		size_t length = printable_fit(rest, &(size_t){ SENTENCE_WIDTH });
		const char *space = rest[length] ? memrchr(rest, ' ', length + 1) : NULL;
		length = space ? (size_t)(space - rest) : length;
		add_text(rows, g_strndup(rest, length), rest);
		rest += length;
	}
}

GArray *list_message(const char *text)
{
	GArray *rows = new_listing();
	add_text(rows, g_strdup(text), NULL);
	return rows;
}

GArray *list_annotation(const struct profile *profile, const char *key, struct code_finder *finder)
{
	g_autoptr(GArray) ranking = rank_profile(profile, BY_FUNCTION);
	const struct rank *rank = find_rank(profile, ranking, key);
	if (!rank)
		return list_message("This function has no recent samples.");
	g_autoptr(annotator) annotator = annotator_new(profile, profile, finder);
	g_autoptr(annotation) annotation = annotation_new(annotator, rank->place.function);
	annotation_weigh(annotation);
	g_autoptr(GArray) listed = annotation_list_rows(annotation, false);
	g_autoptr(GPtrArray) notes = annotation_list_notes(annotation);

	g_autofree char *name = printable_new(
		profile_string(profile, profile_function(profile, rank->place.function)->name));
	g_autofree char *heading = g_strconcat(ROW_FIGURES_HEADING, name, NULL);
	GArray *rows = list_message(heading);
	for (guint i = 0; i < notes->len; i++)
		add_sentences(rows, notes->pdata[i]);
	for (guint i = 0; i < listed->len; i++) {
		const struct annotation_row *row = &g_array_index(listed, struct annotation_row, i);
		add_text(rows, annotation_spell_row(annotation, row), row->text);
	}
	add_sentences(rows, annotation_legend(annotation) ?: "");
	return rows;
}

char *listing_summary(const struct profile *profile)
{
	if (!profile->duration)
		return g_strdup("Gathering samples...");
	bool is_wall = profile->settings.mode == PROFD__V1__MODE__MODE_WALL;
	g_autofree char *quality = quality_line(profile);
	if (profile->hits) {
		double total = (double)(profile->recorded.weight ?: profile->total.weight);
		uint64_t rate =
			(uint64_t)MIN(total * SECOND / (double)profile->duration + 0.5, 0x1p62);
		return g_strdup_printf(
			"Last %s: %s %s a second; %s", figure_time(profile->duration).text,
			figure_weight(profile, rate).text, profile->metric->name, quality);
	}
	return g_strdup_printf("Last %s: %.2f %s; %s", figure_time(profile->duration).text,
			       (double)(profile->total.weight - profile_task_weight(profile)) /
				       (double)profile->duration,
			       is_wall ? "threads" : "CPUs", quality);
}
