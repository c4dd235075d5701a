/* The report for people. */
#include <string.h>

#include "analysis/profile/processes.h"
#include "analysis/profile/ranking.h"
#include "analysis/profile/task_waits.h"
#include "analysis/profile/wrappers.h"
#include "analysis/report/blame.h"
#include "analysis/report/branches.h"
#include "analysis/report/busy_intervals.h"
#include "analysis/report/events.h"
#include "analysis/report/foreign_text.h"
#include "analysis/report/gil.h"
#include "analysis/report/kernel_events.h"
#include "analysis/report/outliers.h"
#include "analysis/report/quality.h"
#include "analysis/report/report.h"
#include "analysis/report/runtime_time.h"
#include "analysis/report/splits.h"
#include "analysis/report/tasks.h"
#include "analysis/report/waited_on.h"
#include "base/text/clock_time.h"
#include "base/text/figures.h"
#include "base/text/table.h"
#include "base/text/wrap.h"

#define WAITED_ON_ROWS 8
#define SUMMARY_ROWS 10
/* Of a command line, in characters. */
#define MAX_TARGET_LENGTH 300

/* A table with a row for each rank. */
struct section {
	const char *title;
	/* Every section starts with the self share and time; add_cells() fills the rest. */
	const char *headings;
	void (*add_cells)(struct table *table, const struct profile *profile,
			  const struct rank *rank);
};

static void add_share(struct table *table, const struct profile *profile, struct amount amount)
{
	table_add(table, figure_share(amount.weight, profile->total.weight).text);
	table_add(table, figure_weight(profile, amount.weight).text);
}

static void add_function(struct table *table, const struct profile *profile, uint32_t id,
			 const char *suffix)
{
	static const struct profile_function none;
	const struct profile_function *function = id ? profile_function(profile, id) : &none;
	table_add_module(table, profile_string(profile, function->module));
	table_add_printf(table, "%s%s", profile_string(profile, function->name), suffix);
}

static void add_hot_cells(struct table *table, const struct profile *profile,
			  const struct rank *rank)
{
	add_function(table, profile, rank->place.function, rank->is_inlined ? " (inlined)" : "");
}

static void add_function_cells(struct table *table, const struct profile *profile,
			       const struct rank *rank)
{
	add_share(table, profile, rank->total);
	add_hot_cells(table, profile, rank);
}

static void add_line_cells(struct table *table, const struct profile *profile,
			   const struct rank *rank)
{
	const char *file = profile_string(profile, rank->place.file);
	const char *slash = strrchr(file, '/');
	add_share(table, profile, rank->total);
	if (*file && rank->place.line)
		table_add_printf(table, "%s:%u", slash ? slash + 1 : file, rank->place.line);
	else if (*file)
		table_add_printf(table, "%s:?", slash ? slash + 1 : file);
	else
		table_add(table, "?");
	add_hot_cells(table, profile, rank);
}

static void add_name_cells(struct table *table, const struct profile *profile,
			   const struct rank *rank)
{
	table_add(table, rank->number ? profile_string(profile, rank->number) : "?");
}

static void add_thread_cells(struct table *table, const struct profile *profile,
			     const struct rank *rank)
{
	const struct profile_thread *thread = profile_thread(profile, rank->number);
	table_add_printf(table, "%u", thread->pid);
	table_add_printf(table, "%u", thread->tid);
	table_add(table, profile_string(profile, thread->process_name));
	table_add(table, profile_string(profile, thread->name));
}

static void add_state_cells(struct table *table, const struct profile *profile,
			    const struct rank *rank)
{
	table_add(table, state_name(rank->number));
}

static void add_wait_cells(struct table *table, const struct profile *profile,
			   const struct rank *rank)
{
	table_add(table, state_name(rank->wait.state));
	const char *nothing = rank->wait.state == STATE_GIL ? "-" : "?";
	table_add(table, rank->wait.call ? profile_string(profile, rank->wait.call) : nothing);
	add_function(table, profile, rank->wait.function, "");
}

static const struct section hottest = { "Hottest functions", ">Self|>Time|Module|Function",
					add_hot_cells };
static const struct section functions = { "Functions", ">Self|?>Time|>Total|?>Time|Module|Function",
					  add_function_cells };
static const struct section lines = { "Lines", ">Self|?>Time|>Total|?>Time|Line|?Module|Function",
				      add_line_cells };
static const struct section modules = { "Modules", ">Self|>Time|=Module", add_name_cells };
static const struct section programs = { "Programs", ">Share|>Time|=Program", add_name_cells };
static const struct section threads = { "Threads", ">Share|>Time|>PID|>TID|Process|=Thread",
					add_thread_cells };
static const struct section states = { "States", ">Share|>Time|State", add_state_cells };
static const struct section waits = { "Where threads wait",
				      ">Share|>Time|!State|In|?Module|Function", add_wait_cells };

/* "Time" in @timed_headings stands for the metric's unit. */
static struct table *new_table(const struct profile *profile, const char *timed_headings)
{
	g_autoptr(GString) headings = g_string_new(timed_headings);
	g_string_replace(headings, "Time", weight_heading(profile), 0);
	return table_new(headings->str);
}

static void print_section(const struct profile *profile, const struct section *section,
			  GArray *ranking, guint limit, FILE *to)
{
	if (!ranking->len)
		return;
	g_autoptr(table) table = new_table(profile, section->headings);
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct rank *rank = &g_array_index(ranking, struct rank, i);
		add_share(table, profile, rank->self);
		section->add_cells(table, profile, rank);
	}
	guint count = section == &hottest ? MIN(ranking->len, limit) : ranking->len;
	table_print_section(section->title, table, count, limit, to);
}

static void print_origin(const struct profile *profile, FILE *to)
{
	const struct profile_settings *settings = &profile->settings;
	const char *target = profile_string(profile, settings->target);
	g_autoptr(GString) text = g_string_new(target);
	if (g_utf8_strlen(target, -1) > MAX_TARGET_LENGTH) {
		g_string_truncate(text,
				  g_utf8_offset_to_pointer(target, MAX_TARGET_LENGTH) - target);
		g_string_append(text, "...");
	}
	if (profile->recording_count > 1)
		g_string_append_printf(text, " (the first of %u recordings)",
				       profile->recording_count);
	field_print(to, "Target", "%s", text->str);
	if (profile->foreign) {
		foreign_print_origin(profile, to);
		return;
	}

	g_string_printf(text, "%s on %s, ",
			figure_clock_time(settings->start_unix_time, "%F %T %Z").text,
			profile_string(profile, settings->host));
	if (settings->mode == PROFD__V1__MODE__MODE_NONE)
		g_string_append(text, "events only");
	else
		g_string_append_printf(
			text, "%s mode, %s collector at %u Hz", mode_name(settings->mode),
			profile_string(profile, settings->collector), settings->frequency);
	field_print(to, "Recorded", "%s", text->str);
}

static bool has_sampled(const struct profile *profile)
{
	return profile->settings.mode != PROFD__V1__MODE__MODE_NONE;
}

static void print_time(const struct profile *profile, FILE *to)
{
	bool is_wall = profile->settings.mode == PROFD__V1__MODE__MODE_WALL;
	uint32_t processes = count_processes(profile);
	uint64_t of_tasks = profile_task_weight(profile);
	g_autofree char *rate = g_strdup_printf(" (%.2f %s)",
						(double)(profile->total.weight - of_tasks) /
							MAX(profile->duration, 1),
						is_wall ? "threads" : "CPUs");
	const char *whose = of_tasks ? "thread and task" : is_wall ? "thread" : "CPU";
	field_print(to, "Time", "%s of %s time in %s%s, %s process%s",
		    figure_time(profile->total.weight).text, whose,
		    figure_time(profile->duration).text, profile->duration ? rate : "",
		    figure_count(processes).text, processes == 1 ? "" : "es");
}

static void print_totals(const struct profile *profile, FILE *to)
{
	if (profile->foreign) {
		foreign_print_total(profile, to);
	} else if (!metric_is_samples(profile->metric)) {
		field_print(to, "Metric", "%s: %s in %s", profile->metric->name,
			    figure_weight(profile, profile->total.weight).text,
			    figure_time(profile->duration).text);
	} else if (has_sampled(profile)) {
		print_time(profile, to);
	} else {
		field_print(to, "Time", "%s", figure_time(profile->duration).text);
		return;
	}
	if (profile->total.weight != profile->recorded.weight)
		field_print(to, "Filter", "keeps %s of the %s recorded; shares are of that part",
			    figure_share(profile->total.weight, profile->recorded.weight).text,
			    figure_weight(profile, profile->recorded.weight).text);
	quality_print_line(profile, "Quality   ", to);
}

static void print_waiting(const struct profile *profile, guint limit, FILE *to)
{
	if (profile->settings.mode != PROFD__V1__MODE__MODE_WALL ||
	    !metric_is_samples(profile->metric))
		return;
	g_autoptr(GArray) by_state = rank_profile(profile, BY_STATE);
	g_autoptr(GArray) by_wait = rank_profile(profile, BY_WAIT);
	print_section(profile, &states, by_state, STATE_COUNT, to);
	print_section(profile, &waits, by_wait, limit, to);
	tasks_print_hint(profile, to);
	waited_on_print(profile, MIN(limit, WAITED_ON_ROWS), to);
}

static void print_processes(const struct profile *profile, const GArray *ranking, guint limit,
			    FILE *to)
{
	guint count = MIN(ranking->len, limit);
	g_auto(GStrv) commands = telling_words(profile, ranking, count);
	g_autoptr(table) table = new_table(profile, ">Share|>Time|>PID|Process|=Command");
	for (guint i = 0; i < count; i++) {
		const struct process_rank *rank = &g_array_index(ranking, struct process_rank, i);
		add_share(table, profile, rank->amount);
		table_add_printf(table, "%u", rank->thread->pid);
		table_add(table, profile_string(profile, rank->thread->process_name));
		table_add(table, commands[i]);
	}
	table_print_section("Processes", table, ranking->len, limit, to);
}

/* Where each process has one thread, the last table would repeat the one before. */
static void print_processes_and_threads(const struct profile *profile, guint limit, FILE *to)
{
	g_autoptr(GArray) by_program = rank_profile(profile, BY_PROGRAM);
	if (by_program->len > 1)
		print_section(profile, &programs, by_program, limit, to);
	g_autoptr(GArray) by_process = rank_processes(profile);
	g_autoptr(GArray) by_thread = rank_profile(profile, BY_THREAD);
	if (by_process->len > 1)
		print_processes(profile, by_process, limit, to);
	if (by_process->len == 1 || by_thread->len > by_process->len)
		print_section(profile, &threads, by_thread, limit, to);
}

static void print_hidden(const struct profile *profile, FILE *to)
{
	g_autoptr(GString) text = g_string_new(NULL);
	for (guint i = 0; profile->hidden && i < profile->hidden->len; i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "",
				       (char *)profile->hidden->pdata[i]);
	if (text->len)
		field_print(to, "Hidden", "%s", text->str);
}

static void print_places(const struct profile *profile, const struct report_options *options,
			 FILE *to)
{
	g_autoptr(GArray) places = rank_profile(profile, options->by_line ? BY_LINE : BY_FUNCTION);
	guint wrappers = 0;
	if (options->sort_by_total)
		ranking_sort_by_total(places);
	if (options->sort_by_total && options->limit != G_MAXUINT)
		wrappers = ranking_drop_wrappers(places, profile, options->by_line);
	print_section(profile, options->by_line ? &lines : &functions, places, options->limit, to);
	if (wrappers)
		hint_print(to, "Wrappers left out, which only call on: %s. --limit all shows them.",
			   figure_count(wrappers).text);
}

void report_print_heading(const struct profile *profile, FILE *to)
{
	print_origin(profile, to);
	if (profile->from_unix_time)
		field_print(to, "From", "%s",
			    figure_clock_time(profile->from_unix_time, "%F %T").text);
	if (profile->to_unix_time)
		field_print(to, "To", "%s", figure_clock_time(profile->to_unix_time, "%F %T").text);
	print_totals(profile, to);
	if (profile->view != VIEW_MIXED)
		field_print(to, "Frames", "%s", frame_view_name(profile->view));
	print_hidden(profile, to);
	runtime_time_print(profile, to);
	events_print_line(profile, "Events    ", to);
	quality_print_notes(profile, 0, to);
	quality_print_losses(profile, to);
}

void report_print_text(const struct profile *profile, const struct report_options *options,
		       FILE *to)
{
	report_print_heading(profile, to);
	if (options->focus.glob) {
		branches_print(profile, options, to);
		return;
	}
	kernel_events_print(profile, options->limit, to);
	tasks_print(profile, options->limit, to);
	blame_print(profile, options->limit, to);
	print_waiting(profile, options->limit, to);
	outliers_print_waits(profile, options->limit, to);
	if (profile->settings.mode == PROFD__V1__MODE__MODE_WALL)
		gil_print(profile, options->limit, to);

	print_places(profile, options, to);
	quality_print_inlining(profile, to);
	g_autoptr(GArray) by_module = rank_profile(profile, BY_MODULE);
	if (profile_names_modules(profile))
		print_section(profile, &modules, by_module, options->limit, to);
	if (profile_has_splits(profile))
		splits_print(profile, options->limit, to);
	else if (profile_names_threads(profile))
		print_processes_and_threads(profile, options->limit, to);
	busy_intervals_print(profile, options->limit, to);
	events_print(profile, options->limit, to);

	quality_print_truncation(profile, to);
	quality_print_unnamed(profile, options->limit, to);
}

void report_print_summary(const struct profile *profile, uint32_t notes_shown, FILE *to)
{
	tasks_print(profile, SUMMARY_ROWS, to);
	blame_print(profile, SUMMARY_ROWS, to);
	print_waiting(profile, SUMMARY_ROWS, to);
	if (profile->settings.mode != PROFD__V1__MODE__MODE_WALL && !profile->hits) {
		g_autoptr(GArray) ranking = rank_profile(profile, BY_FUNCTION);
		guint hot = 0;
		while (hot < ranking->len && g_array_index(ranking, struct rank, hot).self.weight)
			hot++;
		print_section(profile, &hottest, g_array_set_size(ranking, hot), SUMMARY_ROWS, to);
	}
	busy_intervals_print(profile, SUMMARY_ROWS, to);
	kernel_events_print(profile, SUMMARY_ROWS, to);
	events_print(profile, SUMMARY_ROWS, to);
	quality_print_notes(profile, notes_shown, to);
	quality_print_losses(profile, to);
	fputc('\n', to);
	events_print_line(profile, "", to);
	if (!has_sampled(profile) && !profile->hits)
		return;
	if (!profile->total.samples && !profile->recorded_events &&
	    !profile_has_kernel_events(profile))
		wrap_print(
			to, "", 0,
			"There are no samples: the target hardly ran. " REPORT_CURE_FOR_NO_SAMPLES);
	g_autofree char *lead =
		profile->hits ? g_strconcat(profile->metric->name, ": ", NULL) : NULL;
	quality_print_line(profile, lead ?: "", to);
}
