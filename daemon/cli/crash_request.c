/* Turns those options' text into settings. */
#include "daemon/cli/crash_request.h"

#include <unistd.h>

#include "agent/abi/crash.h"
#include "base/text/figures.h"
#include "base/text/values.h"
#include "daemon/crash/crash_folder.h"

#define MOST_REPORTS_KEPT 10000
#define KEEP_VARIABLE "PROFD_CRASH_KEEP"
#define HOOK_TIMEOUT_VARIABLE "PROFD_CRASH_HOOK_TIMEOUT"

void typed_crash_options_clear(struct typed_crash_options *typed)
{
	g_free(typed->folder);
	g_free(typed->hook);
	g_free(typed->hook_timeout);
	g_free(typed->keep);
}

GOptionEntry *crash_entries_new(struct typed_crash_options *typed)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionEntry entries[] = {
		{ "crash-dir", 0, 0, text, &typed->folder,
		  "Write a report here when a target crashes", "DIR" },
		{ "crash-hook", 0, 0, text, &typed->hook, "Run this with each report's path",
		  "PROGRAM" },
		{ "crash-hook-timeout", 0, 0, text, &typed->hook_timeout,
		  "Kill the hook after this long (default: 10s)", "TIME" },
		{ "crash-keep", 0, 0, text, &typed->keep, "Reports to keep in DIR (default: 50)",
		  "N" },
		{ "private", 0, 0, G_OPTION_ARG_NONE, &typed->is_private,
		  "Leave paths, arguments and messages out of crash reports", NULL },
		{ 0 },
	};
	return g_memdup2(entries, sizeof(entries));
}

static char *read_variable(const char *name)
{
	const char *value = g_getenv(name);
	return value && *value ? g_strdup(value) : NULL;
}

void typed_crash_options_read_environment(struct typed_crash_options *typed)
{
	*typed = (struct typed_crash_options){
		.folder = read_variable(ABI_CRASH_DIR_VARIABLE),
		.hook = read_variable("PROFD_CRASH_HOOK"),
		.hook_timeout = read_variable(HOOK_TIMEOUT_VARIABLE),
		.keep = read_variable(KEEP_VARIABLE),
		.is_from_environment = true,
	};
}

static gboolean parse_timeout(const char *name, const char *text, uint64_t *timeout, GError **error)
{
	uint64_t time;
	if (!value_parse_time(name, text, &time, error))
		return FALSE;
	if (!time || time > LONGEST_HOOK_TIMEOUT)
		return usage_fail(error,
				  "%s cannot be \"%s\": the crashed program waits "
				  "for the hook.\nGive a time above zero and up to %s.",
				  name, text, figure_time(LONGEST_HOOK_TIMEOUT).text);
	*timeout = time;
	return TRUE;
}

gboolean crash_options_parse(const struct typed_crash_options *typed, struct crash_options *options,
			     GError **error)
{
	g_autofree char *privacy = read_variable("PROFD_CRASH_PRIVATE");
	bool is_private = typed->is_private || (privacy && !g_str_equal(privacy, "0"));
	*options = (struct crash_options){ .folder = typed->folder,
					   .hook = typed->hook,
					   .is_private = is_private };
	const char *orphan = typed->hook	   ? "--crash-hook"
			     : typed->hook_timeout ? "--crash-hook-timeout"
			     : typed->keep	   ? "--crash-keep"
			     : typed->is_private   ? "--private"
						   : NULL;
	if (orphan && !typed->folder)
		return usage_fail(error,
				  "%s concerns crash reports, which are off.\n"
				  "Turn them on with --crash-dir DIR.",
				  orphan);
	bool is_variable = typed->is_from_environment;
	gboolean is_valid =
		!typed->keep ||
		value_parse_number(is_variable ? KEEP_VARIABLE : "--crash-keep", typed->keep, NULL,
				   MOST_REPORTS_KEPT, &options->reports_kept, error);
	/* A reporter goes on after a slip, which must not cost the reports that were to be kept. */
	if (!is_valid)
		options->reports_kept = MOST_REPORTS_KEPT;
	return (!typed->hook_timeout ||
		parse_timeout(is_variable ? HOOK_TIMEOUT_VARIABLE : "--crash-hook-timeout",
			      typed->hook_timeout, &options->hook_timeout,
			      is_valid ? error : NULL)) &&
	       is_valid;
}

gboolean crash_options_check(const struct crash_options *options, GError **error)
{
	g_autofree char *hook = options->hook ? g_find_program_in_path(options->hook) : NULL;
	if (options->hook && !hook)
		return usage_fail(
			error, "--crash-hook: there is no program \"%s\".\n%s", options->hook,
			strchr(options->hook, ' ')
				? "It runs without a shell, so put its arguments in a script."
				: "Give its path, as in ./hook, and make it executable.");
	int folder = crash_folder_open(options->folder, error);
	return folder >= 0 && close(folder) == 0;
}
