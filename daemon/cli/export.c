/* profd export: converts a recording for another tool. */
#include <signal.h>

#include "analysis/export/formats.h"
#include "analysis/profile/target.h"
#include "analysis/report/kernel_events.h"
#include "analysis/report/quality.h"
#include "base/text/figures.h"
#include "base/text/messages.h"
#include "base/text/values.h"
#include "daemon/cli/browser.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/input.h"

static gboolean convert(struct input *input, const struct format *format, struct encoder *encoder,
			GError **error)
{
	const struct frame_choice *frames = &input->filter->frames;
	if (!format->write && (frames->view != VIEW_MIXED || frames->hidden))
		message_print(
			"a .profd file keeps all frames.\nGive %s to the command that reads it.",
			frames->hidden ? "--hide" : "--frames");
	if (!format->write)
		return input_copy(input, encoder, error);
	input->filter->frames.keeps_other_views = format->frames.keeps_other_views;
	if (!input_load(input, format->detail, error))
		return FALSE;
	input_warn_of_idle_globs(input);
	if (format->has_only_stacks)
		input_suggest_metric(input);
	/* A note may say that figures are uncertain, and this format has no place for it. */
	if (format->write == folded_write)
		quality_print_bare_notes(input->profile, 0, stderr);
	return format_write(format, input->profile, encoder, error);
}

static gboolean export(struct input *input, const char *path, const struct format *format,
		       bool opens, GError **error)
{
	if (!format->write && !metric_is_samples(input->filter->metric))
		return usage_fail(error,
				  "a .profd file keeps every metric, so --metric cannot choose.\n"
				  "Give it to the command that reads the file.");
	/* A copy holds all that made its recording private. */
	g_autoptr(destination) destination = format_open(
		format, path, format->write ? DESTINATION_BY_UMASK : DESTINATION_PRIVATE, error);
	if (!destination || !input_check_spared(input, destination, error) ||
	    (opens && !browser_check_output(format, destination, error)))
		return FALSE;
	g_autoptr(encoder) encoder = format_new_encoder(format, destination);
	return convert(input, format, encoder, error) && encoder_finish(encoder, error);
}

/* Folded stacks have no place for this, and other viewers hide it. */
static void warn_of_doubts(const struct profile *profile)
{
	uint64_t lost = profile_lost_of_metric(profile);
	if (lost)
		message_print("the recording lost %s of its %s.\n`profd report` gives the causes.",
			      figure_count(lost).text,
			      profile->hits		? "hits"
			      : profile->metric->events ? "events"
							: "samples");
	g_autoptr(GPtrArray) doubts = kernel_event_doubts(profile);
	for (guint i = 0; i < doubts->len; i++)
		message_print("%s: %s", profile->metric->name, (char *)doubts->pdata[i]);
	if (profile_is_estimate(profile))
		message_print("small blocks are estimated from samples.\n"
			      "Record with a lower --alloc-interval to take more.");
}

static void warn_of_unseen_beginnings(const struct profile *profile, const struct format *format)
{
	if (format->detail == PROFILE_TIMED && profile->has_marks &&
	    target_kind_of(profile_string(profile, profile->settings.target)) != TARGET_COMMAND)
		message_print(
			"a span or wait that lasted through the whole recording is not shown.\n"
			"To see those too, start the program with `profd record`.");
}

int command_export(int argc, char **argv)
{
	g_autofree char *path = NULL;
	g_autofree char *format = NULL;
	gboolean includes_arguments = FALSE, opens = FALSE;
	g_auto(source_options) source = { 0 };
	g_autofree char *formats = format_list_names();
	g_autofree char *about_format = g_strconcat(formats, " (default: by OUT's ending)", NULL);
	const GOptionEntry entries[] = {
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &path,
		  "Where to write; - is standard output", "OUT" },
		{ "format", 'f', 0, G_OPTION_ARG_FILENAME, &format, about_format, "NAME" },
		OPEN_OPTION(&opens),
		INCLUDE_ARGS_OPTION(&includes_arguments),
		INCLUDE_SOURCE_OPTION(&source.is_included),
		SOURCE_OPTION(&source.folders),
		{ 0 },
	};
	g_autoptr(GError) error = NULL;
	g_autoptr(input) input =
		input_parse(argv, "Convert a recording for another tool.", entries, &error);
	if (!input)
		return message_fail(error);
	bool needs_no_name = opens && !path && (!format || g_ascii_strcasecmp(format, "html") == 0);
	if (!needs_no_name && !format && (!path || path_names_standard_output(path))) {
		message_print(
			"export needs to know what to write.\n"
			"Give -o OUT, as in -o profile.pb.gz, or -f FORMAT for standard output.");
		return EXIT_WRONG_USAGE;
	}

	const struct format *known =
		format_choose(needs_no_name ? "html" : format, path ?: "-", NULL, &error);
	if (!known || !source_options_apply(&source, known, opens, input->symbol_folders, &error))
		return message_fail(error);
	struct format chosen = *known;
	chosen.includes_arguments = includes_arguments;
	chosen.finder = source.finder;
	chosen.frames.view = input->filter->frames.view;
	input->needs_code = source.finder != NULL;

	/* A failed write then gets a message, and its temporary file is removed. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (needs_no_name ? !input_load_for_page(input, &error) ||
				    !browser_show_profile(input->profile, includes_arguments,
							  source.finder, &error)
			  : !export(input, path ?: "-", &chosen, opens, &error))
		return message_fail_unless_unread(error);
	warn_of_doubts(input->profile);
	warn_of_unseen_beginnings(input->profile, known);
	return opens && path ? browser_show_output(path, &chosen, &source) : EXIT_DONE;
}
