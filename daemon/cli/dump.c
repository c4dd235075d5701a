/* profd dump: shows the stack of every thread of a process. */
#include "daemon/crash/dump.h"

#include <stdio.h>

#include "daemon/cli/commands.h"
#include "daemon/cli/options.h"
#include "daemon/crash/backtrace.h"
#include "daemon/crash/report_fields.h"
#include "daemon/crash/snapshot_json.h"
#include "daemon/service/control/remote.h"
#include "daemon/text/messages.h"
#include "daemon/text/values.h"

static gboolean parse_pid(char **words, pid_t *pid, GError **error)
{
	g_autoptr(GArray) pids = value_parse_pids(words + (g_strcmp0(words[0], "--") == 0), error);
	if (!pids)
		return FALSE;
	if (pids->len != 1)
		return usage_fail(error,
				  "dump needs one pid, and got %u.\n"
				  "Give one, as in `profd dump 1234`.",
				  pids->len);
	*pid = g_array_index(pids, pid_t, 0);
	return TRUE;
}

static json_object *take(const char *socket, pid_t pid, const struct naming_options *naming,
			 bool is_private, GError **error)
{
	if (!remote_is_wanted(socket))
		return dump_take(pid, naming, is_private, error);
	g_autoptr(GError) failure = NULL;
	g_autofree char *refusal = NULL;
	json_object *dump = remote_dump(socket, pid, naming, is_private, &failure);
	if (dump)
		return dump;
	if (!remote_failure_is_final(socket, failure, &refusal))
		return dump_take(pid, naming, is_private, error);
	g_propagate_error(error, g_steal_pointer(&failure));
	return NULL;
}

int command_dump(int argc, char **argv)
{
	gboolean as_json = FALSE, is_private = FALSE, no_inline = FALSE;
	g_auto(GStrv) folders = NULL;
	g_autofree char *socket = NULL;
	const GOptionEntry entries[] = {
		{ "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object", NULL },
		{ "private", 0, 0, G_OPTION_ARG_NONE, &is_private,
		  "Leave out paths, arguments and messages", NULL },
		{ "symbols", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &folders,
		  "One more place to find debug files", "DIR" },
		{ "no-inline", 0, 0, G_OPTION_ARG_NONE, &no_inline, "Leave out inlined frames",
		  NULL },
		SOCKET_OPTION(&socket),
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new("PID");
	g_option_context_set_summary(context, "Show every thread's name, state and stack. "
					      "Blocked threads are not stopped.");
	g_option_context_add_main_entries(context, entries, NULL);
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) words = options_parse(context, entries, argv, &error);
	pid_t pid;
	if (!words || !parse_pid(words + 1, &pid, &error) ||
	    !value_check_folders("--symbols", folders, &error))
		return message_fail(error);

	struct naming_options naming = { .symbol_folders = (const char *const *)folders,
					 .leave_out_inlined = no_inline };
	g_autoptr(json_object) dump = take(socket, pid, &naming, is_private, &error);
	if (!dump)
		return message_fail(error);
	g_autoptr(GString) text = g_string_new(NULL);
	if (as_json)
		g_string_printf(text, "%s\n", snapshot_json_spell(dump));
	else
		backtrace_append(text, dump);
	fputs(text->str, stdout);
	return message_finish_output("dump");
}
