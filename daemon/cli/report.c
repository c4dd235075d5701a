/* profd report: shows where a recording's time went. */
#include "analysis/report/report.h"

#include "base/text/messages.h"
#include "base/text/values.h"
#include "daemon/cli/browser.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/input.h"

#define DEFAULT_TEXT_LIMIT 20

static gboolean check_focus(const char *callers, const char *callees, bool by_line, GError **error)
{
	if (by_line && (callers || callees))
		return usage_fail(error, "--lines ranks a table, and --callers and --callees show "
					 "trees of functions.\nRun report once for each.");
	return !callers || !callees ||
	       usage_fail(error, "--callers and --callees cannot be shown together.\n"
				 "Run report once for each.");
}

int command_report(int argc, char **argv)
{
	gboolean as_json = FALSE, by_line = FALSE, opens = FALSE;
	g_auto(source_options) source = { 0 };
	g_autofree char *limit = NULL;
	g_autofree char *sort = NULL;
	g_autofree char *callers = NULL;
	g_autofree char *callees = NULL;
	const GOptionEntry entries[] = {
		{ "lines", 0, 0, G_OPTION_ARG_NONE, &by_line, "Rank source lines, not functions",
		  NULL },
		{ "sort", 0, 0, G_OPTION_ARG_FILENAME, &sort,
		  "Rank by time in a function (default), or in and below it", "self|total" },
		{ "callers", 0, 0, G_OPTION_ARG_FILENAME, &callers,
		  "Show the tree of what calls these functions", "GLOB" },
		{ "callees", 0, 0, G_OPTION_ARG_FILENAME, &callees,
		  "Show the tree of what these functions call; '*' is the whole tree", "GLOB" },
		{ "limit", 'n', 0, G_OPTION_ARG_FILENAME, &limit,
		  "Rows in each table, or levels in a tree (default: 20, and all in JSON)",
		  "N|all" },
		{ "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object", NULL },
		OPEN_OPTION(&opens),
		SOURCE_OPTION(&source.folders),
		{ 0 },
	};
	g_autoptr(GError) error = NULL;
	g_autoptr(input) input =
		input_parse(argv, "Show where a recording's time went.", entries, &error);
	struct report_options options = { .limit = as_json ? G_MAXUINT : DEFAULT_TEXT_LIMIT,
					  .by_line = by_line,
					  .focus = { callers ?: callees, callers != NULL } };
	if (input)
		input->filter->adds_blame = !options.focus.glob;
	if (!input || !check_focus(callers, callees, by_line, &error) ||
	    (limit && !value_parse_limit(limit, &options.limit, &error)) ||
	    !value_parse_either("--sort", sort, "self", "total", &options.sort_by_total, &error) ||
	    !source_options_apply(&source, format_choose("html", NULL, NULL, NULL), opens,
				  input->symbol_folders, &error) ||
	    !(opens ? input_load_for_page(input, &error)
		    : input_load(input, PROFILE_WHOLE, &error)) ||
	    (opens && !browser_show_profile(input->profile, false, source.finder, &error)))
		return message_fail(error);

	input_warn_of_idle_globs(input);
	(as_json ? report_print_json : report_print_text)(input->profile, &options, stdout);
	return message_finish_output("report");
}
