/* Parses the arguments of a command that reads recordings, and reads them one after another. */
#include "daemon/cli/input.h"

#include <string.h>

#include "analysis/export/formats.h"
#include "analysis/export/stream_copy.h"
#include "analysis/import/import.h"
#include "analysis/profile/hidden_frames.h"
#include "analysis/profile/slow_spans.h"
#include "base/text/fatal.h"
#include "base/text/messages.h"
#include "base/text/values.h"
#include "daemon/cli/filter_options.h"
#include "daemon/cli/input_review.h"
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

	g_autofree char *name = input_name_files(input->paths);
	if (reading.names && !late_names_count(reading.names) && !input->needs_code)
		message_print(
			"--symbols added no names to %s.\nIts files must have the build ids that "
			"`profd report --json` lists under \"unnamed\".",
			name);
	struct slow_spans *slow_spans = input->filter->slow_spans;
	return (!slow_spans || slow_spans_check(slow_spans, reading.longest_span, name, error)) &&
	       input_review(input, error);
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
