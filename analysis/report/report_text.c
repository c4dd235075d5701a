/* The report for people. */
#include <string.h>

#include "analysis/profile/processes.h"
#include "analysis/profile/ranking.h"
#include "analysis/profile/task_waits.h"
#include "analysis/report/blame.h"
#include "analysis/report/branches.h"
#include "analysis/report/events.h"
#include "analysis/report/gil.h"
#include "analysis/report/outliers.h"
#include "analysis/report/quality.h"
#include "analysis/report/report.h"
#include "analysis/report/runtime_time.h"
#include "analysis/report/splits.h"
#include "analysis/report/tasks.h"
#include "base/text/figures.h"
#include "base/text/printable.h"
#include "base/text/table.h"

#define SUMMARY_ROWS 10
#define NANOSECONDS_PER_SECOND 1000000000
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
static const struct section functions = { "Functions", ">Self|>Time|>Total|>Time|Module|Function",
					  add_function_cells };
static const struct section lines = { "Lines", ">Self|>Time|>Total|>Time|Line|Module|Function",
				      add_line_cells };
static const struct section modules = { "Modules", ">Self|>Time|Module", add_name_cells };
static const struct section programs = { "Programs", ">Share|>Time|Program", add_name_cells };
static const struct section threads = { "Threads", ">Share|>Time|>PID|>TID|Process|Thread",
					add_thread_cells };
static const struct section states = { "States", ">Share|>Time|State", add_state_cells };
static const struct section waits = { "Where threads wait", ">Share|>Time|State|In|Module|Function",
				      add_wait_cells };

/* "Time" in @timed_headings stands for the metric's unit. */
static struct table *new_table(const struct profile *profile, const char *timed_headings)
{
	static const char *const units[] = {
		[UNIT_TIME] = "Time", [UNIT_BYTES] = "Bytes", [UNIT_COUNT] = "Count"
	};
	g_autoptr(GString) headings = g_string_new(timed_headings);
	g_string_replace(headings, "Time", units[profile->metric->unit], 0);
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

static void print_field(const char *name, const char *text, FILE *to)
{
	g_autofree char *printable = printable_new(text);
	fprintf(to, "%-10s%s\n", name, printable);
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
	print_field("Target", text->str, to);

	g_autoptr(GDateTime) start = g_date_time_new_from_unix_local(
		(gint64)(settings->start_unix_time / NANOSECONDS_PER_SECOND));
	g_autofree char *date = g_date_time_format(start, "%F %T %Z");
	g_string_printf(text, "%s on %s, ", date, profile_string(profile, settings->host));
	if (settings->mode == PROFD__V1__MODE__MODE_NONE)
		g_string_append(text, "events only");
	else
		g_string_append_printf(
			text, "%s mode, %s collector at %u Hz", mode_name(settings->mode),
			profile_string(profile, settings->collector), settings->frequency);
	print_field("Recorded", text->str, to);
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
	fprintf(to, "%-10s%s of %s time in %s", "Time", figure_time(profile->total.weight).text,
		of_tasks  ? "thread and task"
		: is_wall ? "thread"
			  : "CPU",
		figure_time(profile->duration).text);
	if (profile->duration)
		fprintf(to, " (%.2f %s)",
			(double)(profile->total.weight - of_tasks) / profile->duration,
			is_wall ? "threads" : "CPUs");
	fprintf(to, ", %s process%s\n", figure_count(processes).text, processes == 1 ? "" : "es");
}

static void print_totals(const struct profile *profile, FILE *to)
{
	if (!metric_is_samples(profile->metric)) {
		fprintf(to, "%-10s%s: %s in %s\n", "Metric", profile->metric->name,
			figure_weight(profile, profile->total.weight).text,
			figure_time(profile->duration).text);
	} else if (has_sampled(profile)) {
		print_time(profile, to);
	} else {
		print_field("Time", figure_time(profile->duration).text, to);
		return;
	}
	if (profile->total.weight != profile->recorded.weight)
		fprintf(to, "%-10skeeps %s of the %s recorded; shares are of that part\n", "Filter",
			figure_share(profile->total.weight, profile->recorded.weight).text,
			figure_weight(profile, profile->recorded.weight).text);
	fprintf(to, "%-10s", "Quality");
	quality_print_line(profile, to);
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
}

static void print_processes(const struct profile *profile, const GArray *ranking, guint limit,
			    FILE *to)
{
	guint count = MIN(ranking->len, limit);
	g_auto(GStrv) commands = telling_words(profile, ranking, count);
	g_autoptr(table) table = new_table(profile, ">Share|>Time|>PID|Process|Command");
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

void report_print_heading(const struct profile *profile, FILE *to)
{
	print_origin(profile, to);
	print_totals(profile, to);
	if (profile->view != VIEW_MIXED)
		print_field("Frames", frame_view_name(profile->view), to);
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
	tasks_print(profile, options->limit, to);
	blame_print(profile, options->limit, to);
	print_waiting(profile, options->limit, to);
	outliers_print_waits(profile, options->limit, to);
	if (profile->settings.mode == PROFD__V1__MODE__MODE_WALL)
		gil_print(profile, options->limit, to);

	g_autoptr(GArray) places = rank_profile(profile, options->by_line ? BY_LINE : BY_FUNCTION);
	if (options->sort_by_total)
		ranking_sort_by_total(places);
	print_section(profile, options->by_line ? &lines : &functions, places, options->limit, to);
	quality_print_inlining(profile, to);
	g_autoptr(GArray) by_module = rank_profile(profile, BY_MODULE);
	print_section(profile, &modules, by_module, options->limit, to);
	if (profile_has_splits(profile))
		splits_print(profile, options->limit, to);
	else
		print_processes_and_threads(profile, options->limit, to);
	events_print(profile, options->limit, to);

	quality_print_truncation(profile, to);
	quality_print_unnamed(profile, options->limit, to);
}

void report_print_summary(const struct profile *profile, uint32_t notes_shown, FILE *to)
{
	tasks_print(profile, SUMMARY_ROWS, to);
	blame_print(profile, SUMMARY_ROWS, to);
	print_waiting(profile, SUMMARY_ROWS, to);
	if (profile->settings.mode != PROFD__V1__MODE__MODE_WALL) {
		g_autoptr(GArray) ranking = rank_profile(profile, BY_FUNCTION);
		guint hot = 0;
		while (hot < ranking->len && g_array_index(ranking, struct rank, hot).self.weight)
			hot++;
		print_section(profile, &hottest, g_array_set_size(ranking, hot), SUMMARY_ROWS, to);
	}
	events_print(profile, SUMMARY_ROWS, to);
	quality_print_notes(profile, notes_shown, to);
	quality_print_losses(profile, to);
	fputc('\n', to);
	events_print_line(profile, "", to);
	if (!has_sampled(profile))
		return;
	if (!profile->total.samples && !profile->recorded_events)
		fputs("There are no samples: the target hardly ran. " REPORT_CURE_FOR_NO_SAMPLES
		      "\n",
		      to);
	quality_print_line(profile, to);
}
