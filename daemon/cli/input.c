/* Parses the arguments of a command that reads recordings, and reads them one after another. */
#include "daemon/cli/input.h"

#include <string.h>

#include "analysis/export/formats.h"
#include "analysis/export/stream_copy.h"
#include "analysis/import/import.h"
#include "analysis/profile/exceptions.h"
#include "analysis/profile/hidden_frames.h"
#include "analysis/profile/slow_spans.h"
#include "analysis/report/kernel_events.h"
#include "analysis/report/report.h"
#include "base/text/clock_time.h"
#include "base/text/fatal.h"
#include "base/text/figures.h"
#include "base/text/messages.h"
#include "base/text/values.h"
#include "daemon/cli/filter_options.h"
#include "daemon/cli/options.h"
#include "daemon/recording/late_names.h"

void input_free(struct input *input)
{
	g_clear_pointer(&input->profile, profile_free);
	g_clear_pointer(&input->filter->frames.hidden, hidden_names_free);
	filter_free(input->filter);
	g_free(input->sample_type);
	g_strfreev(input->symbol_folders);
	g_strfreev(input->paths);
	g_free(input);
}

static void explain_lack_of_memory(const char *domain, GLogLevelFlags level, const char *text,
				   void *unused)
{
	if (strstr(text, "failed to allocate"))
		exit_for_lack_of_memory();
	g_log_default_handler(domain, level, text, NULL);
}

static gboolean check_standard_input(char **paths, GError **error)
{
	unsigned count = 0;
	for (; paths && *paths; paths++)
		count += g_str_equal(*paths, "-");
	return count < 2 || usage_fail(error, "standard input (-) can be read only once.\n"
					      "Save the other recording in a file.");
}

struct input *input_parse_operands(char **argv, const char *operands, const char *summary,
				   const GOptionEntry *entries, GError **error)
{
	g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, explain_lack_of_memory,
			  NULL);
	g_autoptr(input) input = g_new0(struct input, 1);
	input->filter = filter_new();
	const GOptionEntry file_entries[] = {
		{ "symbols", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &input->symbol_folders,
		  "Name frames from the programs and debug files there", "DIR" },
		{ "sample-type", 0, 0, G_OPTION_ARG_FILENAME, &input->sample_type,
		  "What to measure in a pprof profile, such as alloc_space", "NAME" },
		{ G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &input->paths, NULL,
		  operands },
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_option_context_set_summary(context, summary);
	g_option_context_set_main_group(context, filter_options_new(entries, input->filter));
	g_option_context_add_main_entries(context, file_entries, NULL);

	g_auto(GStrv) rest = options_parse(context, entries, argv, error);
	if (!rest || !check_standard_input(input->paths, error) ||
	    !value_check_folders("--symbols", input->symbol_folders, error))
		return NULL;
	return g_steal_pointer(&input);
}

struct input *input_parse(char **argv, const char *summary, const GOptionEntry *entries,
			  GError **error)
{
	g_autofree char *about =
		g_strconcat(summary,
			    "\nFILE is " DEFAULT_RECORDING
			    " unless given; - is standard input. Several are added up.\n"
			    "It is a recording, a pprof profile or a file of folded stacks.",
			    NULL);
	g_auto(GStrv) named = NULL;
	g_autoptr(GArray) all = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
	for (; entries->long_name; entries++)
		g_array_append_vals(all, entries, 1);
	g_array_append_val(all, ((GOptionEntry)INPUT_OPTION(&named)));
	g_autoptr(input) input =
		input_parse_operands(argv, "[FILE...]", about, (void *)all->data, error);
	if (!input)
		return NULL;
	g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
	char **lists[] = { named, input->paths };
	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		for (char **path = lists[i]; path && *path; path++)
			g_strv_builder_add(paths, *path);
	if (!named && !input->paths)
		g_strv_builder_add(paths, DEFAULT_RECORDING);
	g_strfreev(input->paths);
	input->paths = g_strv_builder_end(paths);
	return check_standard_input(input->paths, error) ? g_steal_pointer(&input) : NULL;
}

static const char *cure_for_no_match(const struct input *input)
{
	const struct filter *filter = input->filter;
	bool wants_running = filter->states & 1u << PROFD__V1__THREAD_STATE__THREAD_STATE_RUNNING;
	if (input->profile->foreign)
		return "Another tool's profile has only the pids, threads and labels that the tool "
		       "wrote.";
	if (filter->states && !wants_running &&
	    input->profile->settings.mode == PROFD__V1__MODE__MODE_CPU)
		return "A cpu recording holds only running threads; record with --mode wall.";
	if (filter->threads->len == 1 && strchr(filter->threads->pdata[0], ','))
		return "A thread's name may hold a comma, so repeat --thread for each name.";
	return "Run `profd report` without filters to see its length, programs, pids and threads.";
}

static char *name_files(char **paths)
{
	if (paths[1])
		return g_strdup_printf("the sum of %u files", g_strv_length(paths));
	return g_strdup(g_str_equal(paths[0], "-") ? "standard input" : paths[0]);
}

static void explain_no_events(const struct profile *profile, const char *name)
{
	const struct metric *metric = profile->metric;
	/* The recording's own note, such as that the program could not load the preload library. */
	for (uint32_t id = 1; id <= profile->notes.count; id++) {
		if (g_str_has_prefix(profile_note(profile, id), "no events")) {
			message_print("%s holds no %s. Its note says: %s", name, metric->counted,
				      profile_note(profile, id));
			return;
		}
	}
	message_print(
		"%s holds no %s.\n%s", name, metric->counted,
		profile->notes.count || profile_lost_of_metric(profile)
			? "It asked for them. Its notes or losses in `profd report` may say why."
		: metric == &metrics[METRIC_EXCEPTIONS] ? exceptions_why_none(profile)
							: metric->why_none);
}

static void warn_of_emptiness(const struct profile *profile, const char *name)
{
	const struct metric *metric = profile->metric;
	if (profile->foreign)
		message_print("%s holds no %s.\n%s", name, metric->name,
			      *profile->foreign->other_types
				      ? "Choose another measure with --sample-type."
				      : "Make the profile again, under load.");
	else if (metric == &metrics[METRIC_LIVE_BYTES] &&
		 profile_part(profile, METRIC_ALLOC_BYTES)->recorded.samples)
		message_print("%s holds no %s: all were freed, or their runtime reports no frees.\n"
			      "See the allocations with --metric alloc-bytes.",
			      name, metric->counted);
	else if (metric == &metrics[METRIC_BLAME])
		message_print("%s holds no %s.\n%s", name, metric->counted,
			      profile->asking_count
				      ? metric->why_none
				      : "Blame needs `--mode wall` and the bpf collector: record "
					"with sudo, or through the service.");
	else if (profile->hits && !profile_lost_of_metric(profile))
		message_print("%s holds no hits of %s.\n%s", name, metric->name, metric->why_none);
	else if (metric->events && profile->asking_count)
		explain_no_events(profile, name);
	else if (metric->events)
		message_print("%s holds no %s.\nThey are recorded with `-e %s`.", name,
			      metric->counted, metric->events);
	else if (!profile->recorded_events && !profile->recorded_hits && !profile->was_cut &&
		 profile->settings.mode != PROFD__V1__MODE__MODE_NONE)
		message_print(
			"%s holds no samples: its target hardly ran.\n" REPORT_CURE_FOR_NO_SAMPLES,
			name);
}

/* To be freed. The day and the zone that a time of day was taken for are easily another than meant.
 */
static char *explain_clock_times(const struct profile *profile)
{
	uint64_t time = profile->from_unix_time ?: profile->to_unix_time;
	if (!time || profile->duration)
		return NULL;
	return g_strdup_printf(
		"It starts at %s, and %s is %s.",
		figure_clock_time(profile->settings.start_unix_time, "%F %T %Z").text,
		profile->from_unix_time ? "--from" : "--to", figure_clock_time(time, "%F %T").text);
}

void input_warn_of_idle_globs(const struct input *input)
{
	const struct hidden_names *hidden = input->filter->frames.hidden;
	for (guint i = 0; hidden && i < hidden->globs->len; i++)
		if (!g_array_index(hidden->has_matched, bool, i))
			message_print("--hide '%s' matches no function or module.\n"
				      "A glob must match a whole name, as '*parse*' does.",
				      (const char *)hidden->globs->pdata[i]);
}

static gboolean check_metric(const struct profile *profile, const char *name, GError **error)
{
	if (!profile->hits || profile->asking_count)
		return TRUE;
	g_autoptr(GString) table = g_string_new(NULL);
	for (const struct metric *metric = metrics; metric->name; metric++)
		g_string_append_printf(table, "%s%s",
				       metric == metrics ? ""
				       : metric[1].name	 ? ", "
							 : " or ",
				       metric->name);
	g_autofree char *own = kernel_events_list_metrics(profile);
	return usage_fail(error, "--metric cannot be \"%s\": %s has no such event.\nChoose %s%s%s.%s",
			  profile->metric->name, name, own, *own ? ", " : "", table->str,
			  *own ? "" : " A kernel event must be recorded with -e.");
}

static bool has_hits(const struct profile *profile)
{
	for (size_t i = METRIC_COUNT; i < profile->part_count; i++)
		if (profile_part(profile, i)->total.weight)
			return true;
	return false;
}

static gboolean review(const struct input *input, GError **error)
{
	const struct profile *profile = input->profile;
	g_autofree char *name = name_files(input->paths);
	uint64_t recorded = profile->recorded.samples;
	if (!check_metric(profile, name, error))
		return FALSE;
	if (!recorded && !profile->recorded.weight)
		warn_of_emptiness(profile, name);
	/* Unless a metric asks for some of them, any event is something to show. */
	uint64_t events = metric_is_samples(profile->metric) ? profile->recorded_events : 0;
	bool has_others = (profile->has_marks && metric_is_samples(profile->metric)) ||
			  ((metric_is_samples(profile->metric) || !input->filter->has_chosen_metric) &&
			   has_hits(profile));
	if (profile->total.samples || (profile->hits && profile->total.weight) || has_others ||
	    (events ? profile_event_total(profile) : !recorded))
		return TRUE;
	g_autofree char *clock_times = explain_clock_times(profile);
	return file_fail(G_FILE_ERROR_FAILED, error,
			 "the filters match none of the %s %s in %s.\n%s",
			 figure_count(recorded ?: events).text,
			 recorded ? profile->metric->counted : "events", name,
			 clock_times ?: cure_for_no_match(input));
}

/* One pass over the files. */
typedef struct reading {
	struct input *input;
	/* For a copy; else NULL, and the first file brings the builder. */
	struct encoder *encoder;
	enum profile_detail detail;
	struct builder *builder;
	/* Another tool's profile is built as samples, whatever the metric. */
	struct filter filter;
	struct late_names *names;
	uint64_t longest_span;
	/* Of the first file. */
	struct foreign_measure measure;
} reading;

static void reading_clear(struct reading *reading)
{
	g_clear_pointer(&reading->builder, builder_free);
	g_clear_pointer(&reading->names, late_names_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(reading, reading_clear)

static gboolean check_origin(const struct reading *reading, const char *name,
			     const struct foreign_measure *measure, GError **error)
{
	const struct filter *filter = reading->input->filter;
	const struct foreign_measure *first = &reading->measure;
	if (!measure->format && reading->input->sample_type)
		return usage_fail(error,
				  "--sample-type is for pprof profiles, and %s is a recording.\n"
				  "Choose what to measure with --metric.",
				  name);
	if (!g_str_equal(measure->type, first->type) || measure->unit != first->unit)
		return file_fail(
			G_FILE_ERROR_FAILED, error,
			"%s (%s) and %s (%s) cannot be added up.\n"
			"Read them one at a time, or export all to one format and sample type.",
			reading->input->paths[0], first->format ? first->type : "a recording", name,
			measure->format ? measure->type : "a recording");
	if (!measure->format)
		return TRUE;
	if (reading->encoder)
		return usage_fail(
			error,
			"%s is another tool's profile, and a .profd file holds only recordings.\n"
			"Export it as html, pprof or folded; every reader takes it as it is.",
			name);
	if (!metric_is_samples(filter->metric) && !filter->metric->pprof_weight)
		return usage_fail(
			error,
			"%s is another tool's profile, which has no %s.\nLeave out --metric.", name,
			filter->metric->name);
	return (!filter_has_times(filter) && !filter->slow_spans) ||
	       usage_fail(error,
			  "%s is another tool's profile, which has no times of samples.\n"
			  "Leave out --from, --to and --slower-than.",
			  name);
}

static gboolean build(struct reading *reading, struct stream_reader *reader, GError **error)
{
	struct input *input = reading->input;
	if (!reading->builder) {
		reading->filter = *input->filter;
		if (reading->measure.format) {
			reading->filter.metric = &metrics[METRIC_SAMPLES];
			reading->filter.hits = NULL;
		}
		reading->builder = builder_new(input->profile, &reading->filter, reading->detail);
	}
	if (!builder_read(reading->builder, reader, error))
		return FALSE;
	if (input->runs)
		runs_add(input->runs, input->profile);
	return TRUE;
}

static gboolean read_file(struct reading *reading, char **path, GError **error)
{
	struct input *input = reading->input;
	struct slow_spans *slow_spans = input->filter->slow_spans;
	struct foreign_measure measure;
	g_autoptr(stream_reader) reader = import_open(
		*path, input->sample_type ?: input->filter->metric->pprof_weight, &measure, error);
	if (!reader)
		return FALSE;
	if (path == input->paths)
		reading->measure = measure;
	if (!check_origin(reading, stream_reader_name(reader), &measure, error) ||
	    (slow_spans && !slow_spans_find(slow_spans, reader, &reading->longest_span, error)))
		return FALSE;
	if (reading->names)
		late_names_serve(reading->names, reader);
	if (reading->encoder ? !stream_copy(reader, input->filter, COPY_USERS_CHOICE,
					    input->profile, reading->encoder, error)
			     : !build(reading, reader, error))
		return FALSE;
	if (stream_reader_was_cut(reader))
		message_print("%s is cut short, and was read up to its last whole packet.\n"
			      "If it is still being recorded or copied, read it again "
			      "afterwards.",
			      stream_reader_name(reader));
	return TRUE;
}

/* Into a profile of that @detail, or else through @encoder. */
static gboolean read_files(struct input *input, enum profile_detail detail, struct encoder *encoder,
			   GError **error)
{
	g_clear_pointer(&input->profile, profile_free);
	input->profile = profile_new();
	g_auto(reading) reading = { .input = input, .encoder = encoder, .detail = detail };
	if (input->symbol_folders)
		reading.names = late_names_new((const char *const *)input->symbol_folders);
	for (char **path = input->paths; *path; path++)
		if (!read_file(&reading, path, error))
			return FALSE;
	if (reading.measure.format)
		profile_set_foreign(input->profile, &reading.measure);

	g_autofree char *name = name_files(input->paths);
	if (reading.names && !late_names_count(reading.names) && !input->needs_code)
		message_print(
			"--symbols added no names to %s.\nIts files must have the build ids that "
			"`profd report --json` lists under \"unnamed\".",
			name);
	struct slow_spans *slow_spans = input->filter->slow_spans;
	return (!slow_spans || slow_spans_check(slow_spans, reading.longest_span, name, error)) &&
	       review(input, error);
}

gboolean input_load(struct input *input, enum profile_detail detail, GError **error)
{
	return read_files(input, detail, NULL, error);
}

gboolean input_load_for_page(struct input *input, GError **error)
{
	const struct format *page = format_choose("html", NULL, NULL, NULL);
	input->filter->frames.keeps_other_views = page->frames.keeps_other_views;
	input->needs_code = true;
	return input_load(input, page->detail, error);
}

gboolean input_copy(struct input *input, struct encoder *encoder, GError **error)
{
	return read_files(input, PROFILE_BRIEF, encoder, error);
}

void input_suggest_metric(const struct input *input)
{
	const struct profile *profile = input->profile;
	if (!metric_is_samples(profile->metric) || profile->total.samples ||
	    (!profile_event_total(profile) && !has_hits(profile)))
		return;
	g_autofree char *name = name_files(input->paths);
	message_print("%s gives events but no samples%s, so there are no stacks to show.\n"
		      "Choose those of the events with --metric, as in --metric %s.",
		      name, profile->recorded.samples ? " that pass the filters" : "",
		      profile_part(profile, has_hits(profile) ? METRIC_COUNT : METRIC_ALLOC_BYTES)
			      ->metric->name);
}

gboolean input_check_spared(const struct input *input, const struct destination *destination,
			    GError **error)
{
	for (char **path = input->paths; *path; path++)
		if (destination_endangers(destination, *path))
			return usage_fail(
				error,
				"writing %s would replace a recording that is being read.\n"
				"Choose another name with -o.",
				destination_name(destination));
	return TRUE;
}
