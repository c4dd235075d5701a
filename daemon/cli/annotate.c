/* profd annotate: shows the lines and instructions of one function, with their shares. */
#include <fnmatch.h>

#include "analysis/annotation/print.h"
#include "analysis/profile/name_match.h"
#include "base/text/figures.h"
#include "base/text/messages.h"
#include "base/text/values.h"
#include "daemon/annotate/local_finder.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/input.h"
#include "daemon/cli/source_options.h"

#define MOST_OTHERS 5

/* Takes the function off the front of the operands, and adds the files of -i to the rest. */
static char *take_function(struct input *input, char **named, GError **error)
{
	if (!input->paths) {
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
			    "annotate needs a function.\nName one that `profd report` lists.");
		return NULL;
	}
	g_auto(GStrv) words = input->paths;
	g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
	if (named)
		g_strv_builder_addv(paths, (const char **)named);
	g_strv_builder_addv(paths, (const char **)words + 1);
	if (!named && !words[1])
		g_strv_builder_add(paths, DEFAULT_RECORDING);
	input->paths = g_strv_builder_end(paths);
	input->needs_code = true;
	return g_utf8_make_valid(words[0], -1);
}

static const char *module_of(const struct profile *profile, const struct rank *rank)
{
	return profile_string(profile, profile_function(profile, rank->place.function)->module);
}

static void name_others(const struct profile *profile, const char *typed, const GArray *matches)
{
	g_autoptr(GString) list = g_string_new(NULL);
	for (guint i = 1; i < MIN(matches->len, MOST_OTHERS + 1); i++) {
		const struct rank *rank = &g_array_index(matches, struct rank, i);
		uint32_t name = profile_function(profile, rank->place.function)->name;
		g_string_append_printf(list, "\n%7s  %.300s in %.255s",
				       figure_share(rank->self.weight, profile->total.weight).text,
				       profile_string(profile, name), module_of(profile, rank));
	}
	message_print("%s functions match \"%s\", and this is the one with the most self time.\n"
		      "For another, give its whole name, or --module:%s",
		      figure_count(matches->len).text, typed, list->str);
}

/* 0 where there is none. */
static uint32_t choose_function(const struct profile *profile, const char *typed,
				const char *module, GError **error)
{
	g_autoptr(GArray) matches = match_functions(profile, typed);
	struct rank *ranks = (struct rank *)matches->data;
	if (!matches->len) {
		g_autofree char *why = explain_no_match(profile, typed);
		return file_fail(G_FILE_ERROR_FAILED, error, "%s", why);
	}
	guint count = 0;
	for (guint i = 0; i < matches->len; i++)
		if (!module || g_str_equal(module, module_of(profile, &ranks[i])) ||
		    fnmatch(module, module_of(profile, &ranks[i]), FNM_CASEFOLD) == 0)
			ranks[count++] = ranks[i];
	if (!count)
		return file_fail(G_FILE_ERROR_FAILED, error,
				 "no module that matches \"%s\" has a sampled function \"%s\".\n"
				 "There is one in %.255s.",
				 module, typed, module_of(profile, ranks));
	if (count > 1)
		name_others(profile, typed, g_array_set_size(matches, count));
	return ranks->place.function;
}

int command_annotate(int argc, char **argv)
{
	gboolean as_json = FALSE, is_whole = FALSE;
	g_auto(GStrv) folders = NULL;
	g_auto(GStrv) named = NULL;
	g_autofree char *module = NULL;
	const GOptionEntry entries[] = {
		SOURCE_OPTION(&folders),
		{ "module", 0, 0, G_OPTION_ARG_FILENAME, &module,
		  "Take the function of this program, library or script", "GLOB" },
		{ "full", 0, 0, G_OPTION_ARG_NONE, &is_whole,
		  "Also show the cold parts of a long function", NULL },
		{ "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object", NULL },
		INPUT_OPTION(&named),
		{ 0 },
	};
	g_autoptr(GError) error = NULL;
	g_autoptr(input) input = input_parse_operands(
		argv, "FUNCTION [FILE...]",
		"Show a function's source lines and instructions with their shares.\n"
		"FILE is " DEFAULT_RECORDING " unless given; - is standard input.",
		entries, &error);
	g_autofree char *typed = input ? take_function(input, named, &error) : NULL;
	if (!typed || !value_check_folders("--source", folders, &error) ||
	    !input_load(input, PROFILE_WHOLE, &error))
		return message_fail(error);
	input_suggest_metric(input);
	input_warn_of_idle_globs(input);
	uint32_t function = choose_function(input->profile, typed, module, &error);
	if (!function)
		return message_fail(error);

	g_autoptr(code_finder) finder = local_finder_new(input->symbol_folders, folders);
	g_autoptr(annotator) annotator = annotator_new(input->profile, input->profile, finder);
	g_autoptr(annotation) annotation = annotation_new(annotator, function);
	if (!annotation->lines->len && !annotation->instructions->len) {
		g_autoptr(GPtrArray) notes = annotation_list_notes(annotation);
		message_print("%s", (char *)notes->pdata[notes->len - 1]);
		return EXIT_FAILED;
	}
	annotation_weigh(annotation);
	if (as_json)
		annotation_print_json(annotation, stdout);
	else
		annotation_print_text(annotation, is_whole, stdout);
	return message_finish_output("annotation");
}
