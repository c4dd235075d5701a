/* profd dump: shows the stack of every thread of a process. */
#include "daemon/snapshot/dump.h"

#include <stdio.h>

#include "base/text/messages.h"
#include "base/text/values.h"
#include "collectors/bpf/bpf_collector.h"
#include "collectors/ptrace/ptrace_collector.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/consent.h"
#include "daemon/cli/options.h"
#include "daemon/cli/own_process.h"
#include "daemon/recording/remote_recording.h"
#include "daemon/snapshot/backtrace.h"
#include "daemon/snapshot/report_fields.h"
#include "daemon/snapshot/snapshot_json.h"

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

static gboolean parse_collector(const char *name, const struct collector_type **type,
				GError **error)
{
	for (const struct collector_type *const *each = collector_types; *each; each++)
		if (g_strcmp0(name, (*each)->name) == 0)
			*type = *each;
	return !name || *type || g_str_equal(name, "auto") ||
	       usage_fail(error, "--collector cannot be \"%s\".\nChoose auto, bpf, perf or ptrace.",
			  name);
}

static json_object *take_locally(struct dump_options *options, GError **error)
{
	json_object *dump = dump_take(options, error);
	if (dump || !consent_to_stops(*error, -1))
		return dump;
	g_clear_error(error);
	options->collector = &ptrace_collector_type;
	return dump_take(options, error);
}

static json_object *take(const char *socket, struct dump_options *options, GError **error)
{
	bool suits_service = !options->collector || options->collector == &bpf_collector_type;
	if (!suits_service || !remote_is_wanted(socket))
		return take_locally(options, error);
	g_autoptr(GError) failure = NULL;
	g_autofree char *refusal = NULL;
	json_object *dump =
		remote_dump(socket, options->pid, &options->naming, options->is_private, &failure);
	if (dump)
		return dump;
	if (!remote_failure_is_final(socket, failure, &refusal))
		return take_locally(options, error);
	g_propagate_error(error, g_steal_pointer(&failure));
	return NULL;
}

int command_dump(int argc, char **argv)
{
	gboolean as_json = FALSE, is_private = FALSE, no_inline = FALSE;
	g_auto(GStrv) folders = NULL;
	g_autofree char *socket = NULL;
	g_autofree char *collector = NULL;
	const GOptionEntry entries[] = {
		{ "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object", NULL },
		{ "private", 0, 0, G_OPTION_ARG_NONE, &is_private,
		  "Leave out paths, arguments and messages", NULL },
		{ "collector", 0, 0, G_OPTION_ARG_FILENAME, &collector,
		  "How running threads are read; only ptrace stops them", "auto|bpf|perf|ptrace" },
		{ "symbols", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &folders,
		  "One more place to find debug files", "DIR" },
		{ "no-inline", 0, 0, G_OPTION_ARG_NONE, &no_inline, "Leave out inlined frames",
		  NULL },
		SOCKET_OPTION(&socket),
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new("PID");
	g_option_context_set_summary(context, "Show every thread's name, state and stack.");
	g_option_context_add_main_entries(context, entries, NULL);
	g_autoptr(GError) error = NULL;
	if (!own_process_prepare(NULL, &error))
		return message_fail(error);
	g_auto(GStrv) words = options_parse(context, entries, argv, &error);
	struct dump_options options = { .naming = { .symbol_folders = (const char *const *)folders,
						    .leave_out_inlined = no_inline },
					.is_private = is_private };
	if (!words || !parse_pid(words + 1, &options.pid, &error) ||
	    !parse_collector(collector, &options.collector, &error) ||
	    !value_check_folders("--symbols", folders, &error))
		return message_fail(error);

	g_autoptr(json_object) dump = take(socket, &options, &error);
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
