/* The report for programs. docs/commands.md lists its keys, which must never change. */
#include "analysis/profile/foreign.h"
#include "analysis/profile/name_coverage.h"
#include "analysis/profile/processes.h"
#include "analysis/profile/ranking.h"
#include "analysis/report/blame.h"
#include "analysis/report/branches.h"
#include "analysis/report/busy_intervals.h"
#include "analysis/report/events.h"
#include "analysis/report/gil.h"
#include "analysis/report/json_fields.h"
#include "analysis/report/kernel_events.h"
#include "analysis/report/outliers.h"
#include "analysis/report/report.h"
#include "analysis/report/runtime_time.h"
#include "analysis/report/splits.h"
#include "analysis/report/tasks.h"
#include "analysis/report/waited_on.h"

typedef void rank_describer(json_object *row, const struct profile *profile,
			    const struct rank *rank);

static void set_string(json_object *object, const char *key, const struct profile *profile,
		       uint32_t id)
{
	set_text(object, key, profile_string(profile, id));
}

static void set_amount(json_object *row, const char *prefix, const struct profile *profile,
		       struct amount amount)
{
	g_autofree char *samples = g_strconcat(prefix, "samples", NULL);
	g_autofree char *weight = g_strconcat(prefix, "weight", NULL);
	g_autofree char *share = g_strconcat(prefix, "share", NULL);
	set_number(row, samples, amount.samples);
	set_number(row, weight, amount.weight);
	set_share(row, share, amount.weight, profile->total.weight);
}

static void describe_place(json_object *row, const char *name_key, const struct profile *profile,
			   const struct rank *rank)
{
	const struct profile_function *function = profile_function(profile, rank->place.function);
	set_string(row, name_key, profile, function->name);
	set_string(row, "module", profile, function->module);
	set_text(row, "kind", frame_kind_name(shown_kind(function->kind, rank->is_compiled)));
	set_child(row, "inlined", json_object_new_boolean(rank->is_inlined));
	set_amount(row, "self_", profile, rank->self);
	set_amount(row, "total_", profile, rank->total);
	if (rank->guessed_weight)
		set_share(row, "guessed_share", rank->guessed_weight, profile->total.weight);
}

static void describe_function(json_object *row, const struct profile *profile,
			      const struct rank *rank)
{
	describe_place(row, "name", profile, rank);
}

static void describe_line(json_object *row, const struct profile *profile, const struct rank *rank)
{
	set_string(row, "file", profile, rank->place.file);
	set_number(row, "line", rank->place.line);
	describe_place(row, "function", profile, rank);
}

static void describe_name(json_object *row, const struct profile *profile, const struct rank *rank)
{
	set_string(row, "name", profile, rank->number);
	set_amount(row, "", profile, rank->self);
}

static void describe_thread(json_object *row, const struct profile *profile,
			    const struct rank *rank)
{
	const struct profile_thread *thread = profile_thread(profile, rank->number);
	set_number(row, "pid", thread->pid);
	set_number(row, "tid", thread->tid);
	set_string(row, "process", profile, thread->process_name);
	set_string(row, "name", profile, thread->name);
	set_amount(row, "", profile, rank->self);
}

static void describe_state(json_object *row, const struct profile *profile, const struct rank *rank)
{
	set_text(row, "state", state_name(rank->number));
	set_amount(row, "", profile, rank->self);
}

static void describe_wait(json_object *row, const struct profile *profile, const struct rank *rank)
{
	static const struct profile_function none;
	const struct profile_function *function =
		rank->wait.function ? profile_function(profile, rank->wait.function) : &none;
	set_text(row, "state", state_name(rank->wait.state));
	set_string(row, "call", profile, rank->wait.call);
	set_string(row, "function", profile, function->name);
	set_string(row, "module", profile, function->module);
	set_amount(row, "", profile, rank->self);
}

static const struct {
	const char *key;
	enum rank_subject by;
	rank_describer *describe;
} rankings[] = {
	{ "functions", BY_FUNCTION, describe_function }, { "lines", BY_LINE, describe_line },
	{ "modules", BY_MODULE, describe_name },	 { "programs", BY_PROGRAM, describe_name },
	{ "states", BY_STATE, describe_state },		 { "waits", BY_WAIT, describe_wait },
};

static void set_rankings(json_object *report, const struct profile *profile,
			 const struct report_options *options)
{
	for (size_t i = 0; i < G_N_ELEMENTS(rankings); i++) {
		json_object *rows = set_child(report, rankings[i].key, json_object_new_array());
		g_autoptr(GArray) ranking = rank_profile(profile, rankings[i].by);
		if (options->sort_by_total)
			ranking_sort_by_total(ranking);
		for (guint row = 0; row < MIN(ranking->len, options->limit); row++)
			rankings[i].describe(add_row(rows), profile,
					     &g_array_index(ranking, struct rank, row));
	}
}

static void set_threads(json_object *report, const struct profile *profile, guint limit)
{
	json_object *rows = set_child(report, "threads", json_object_new_array());
	g_autoptr(GArray) ranking = rank_profile(profile, BY_THREAD);
	g_autofree struct split *splits = split_threads(profile);
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct rank *rank = &g_array_index(ranking, struct rank, i);
		json_object *row = add_row(rows);
		describe_thread(row, profile, rank);
		if (profile_has_splits(profile))
			split_describe(row, &splits[rank->number]);
	}
}

static void set_processes(json_object *report, const struct profile *profile, guint limit)
{
	json_object *rows = set_child(report, "processes", json_object_new_array());
	g_autoptr(GArray) ranking = rank_processes(profile);
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct process_rank *rank = &g_array_index(ranking, struct process_rank, i);
		json_object *row = add_row(rows);
		set_number(row, "pid", rank->thread->pid);
		set_string(row, "name", profile, rank->thread->process_name);
		set_string(row, "command", profile, rank->thread->command);
		set_amount(row, "", profile, rank->amount);
		if (profile_has_splits(profile))
			split_describe(row, &rank->split);
	}
}

static void set_origin(json_object *report, const struct profile *profile)
{
	const struct profile_settings *settings = &profile->settings;
	set_string(report, "target", profile, settings->target);
	set_string(report, "host", profile, settings->host);
	set_string(report, "architecture", profile, settings->architecture);
	set_string(report, "kernel_release", profile, settings->kernel_release);
	set_string(report, "profd_version", profile, settings->profd_version);
	set_string(report, "collector", profile, settings->collector);
	set_text(report, "mode", mode_name(settings->mode));
	set_text(report, "metric", profile->metric->name);
	set_text(report, "unit", profile_unit_name(profile));
	set_text(report, "format", profile->foreign ? profile->foreign->format : "profd");
	set_text(report, "frames", frame_view_name(profile->view));
	json_object *hidden = set_child(report, "hidden", json_object_new_array());
	for (guint i = 0; profile->hidden && i < profile->hidden->len; i++)
		json_object_array_add(hidden, json_object_new_string(profile->hidden->pdata[i]));
	set_number(report, "frequency", settings->frequency);
	set_number(report, "period", settings->period);
	set_number(report, "start_unix_time", settings->start_unix_time);
	set_number(report, "duration", profile->duration);
	set_number(report, "recordings", profile->recording_count);
	set_child(report, "cut", json_object_new_boolean(profile->was_cut));
}

static void set_totals(json_object *report, const struct profile *profile)
{
	struct counter counter = profile_counter(profile);
	struct name_coverage frames = profile_name_coverage(profile),
			     self = name_coverage_of_self(profile, NULL);
	set_number(report, "samples", profile->total.samples);
	set_number(report, "weight", profile->total.weight);
	set_number(report, "count", counter_take(&counter, profile->total.weight));
	set_number(report, "truncated_samples", profile_truncated_samples(profile));
	set_share(report, "named_share", frames.named, frames.named + frames.unnamed);
	set_share(report, "named_self_share", self.named, self.named + self.unnamed);
	set_number(report, "lost_samples",
		   profile_lost(profile, PROFD__V1__LOSS_UNIT__LOSS_UNIT_SAMPLES));
}

static void set_causes(json_object *report, const struct profile *profile)
{
	json_object *truncation = set_child(report, "truncation", json_object_new_object());
	for (uint32_t cause = 0; cause < TRUNCATION_COUNT; cause++)
		if (profile->truncated_samples[cause])
			set_number(truncation, truncation_term(cause).key,
				   profile->truncated_samples[cause]);

	json_object *losses = set_child(report, "losses", json_object_new_array());
	for (uint32_t id = 1; id <= profile->losses.count; id++) {
		struct profile_loss loss = profile_loss(profile, id);
		json_object *row = add_row(losses);
		set_text(row, "unit", loss_unit_term(loss.unit).key);
		set_string(row, "cause", profile, loss.cause);
		set_number(row, "count", loss.count);
	}

	json_object *notes = set_child(report, "notes", json_object_new_array());
	for (uint32_t id = 1; id <= profile->notes.count; id++)
		json_object_array_add(notes, json_object_new_string(profile_note(profile, id)));
}

static void set_unnamed(json_object *report, const struct profile *profile)
{
	json_object *rows = set_child(report, "unnamed", json_object_new_array());
	g_autoptr(GArray) ranking = rank_unnamed_code(profile);
	for (guint i = 0; i < ranking->len; i++) {
		const struct unnamed_code *code = &g_array_index(ranking, struct unnamed_code, i);
		const struct profile_mapping *mapping = profile_mapping(profile, code->mapping);
		json_object *row = add_row(rows);
		set_string(row, "path", profile, mapping->path);
		set_string(row, "build_id", profile, mapping->build_id);
		set_string(row, "problem", profile, mapping->problem);
		set_share(row, "share", code->share, 1);
		set_share(row, "self_share", code->self_share, 1);
	}
}

void report_print_json(const struct profile *profile, const struct report_options *options,
		       FILE *to)
{
	json_object *report = json_object_new_object();
	set_origin(report, profile);
	set_totals(report, profile);
	events_add_json(report, profile, options->limit);
	kernel_events_add_json(report, profile, options->limit);
	runtime_time_add_json(report, profile);
	set_causes(report, profile);
	set_unnamed(report, profile);
	set_rankings(report, profile, options);
	set_threads(report, profile, options->limit);
	set_processes(report, profile, options->limit);
	outliers_add_json(report, profile, options->limit);
	blame_add_json(report, profile, options->limit);
	busy_intervals_add_json(report, profile, options->limit);
	waited_on_add_json(report, profile, options->limit);
	gil_add_json(report, profile, options->limit);
	tasks_add_json(report, profile, options->limit);
	if (options->focus.glob)
		branches_add_json(report, profile, options);
	print_and_free(report, to);
}
