/* profd dump: shows the stack of every thread of a process or a core file. */
#include "daemon/snapshot/dump.h"

#include <stdio.h>

#include "base/text/messages.h"
#include "base/text/values.h"
#include "collectors/bpf/bpf_collector.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/consent.h"
#include "daemon/cli/options.h"
#include "daemon/cli/own_process.h"
#include "daemon/cli/process_names.h"
#include "daemon/control/client.h"
#include "daemon/recording/remote_recording.h"
#include "daemon/snapshot/backtrace.h"
#include "daemon/snapshot/report_fields.h"

/* A number is a pid, unless only a file has that name. A name is a process's, unless there is a
 * file of that name which could be a core: no program and no folder. */
static bool names_core(const char *word)
{
	guint64 pid;
	bool is_file = g_file_test(word, G_FILE_TEST_EXISTS);
	if (!g_ascii_string_to_unsigned(word, 10, 1, G_MAXINT, &pid, NULL))
		return (is_file && !g_file_test(word, G_FILE_TEST_IS_EXECUTABLE)) ||
		       ((is_file || strchr(word, '/') || g_str_has_prefix(word, "core")) &&
			!process_name_is_running(word));
	bool is_process = is_file && procfs_live_thread((pid_t)pid);
	if (is_process)
		message_print("%s is taken as a pid.\nFor the file, write ./%s.", word, word);
	return is_file && !is_process;
}

static gboolean parse_target(char **words, char **listed, struct dump_options *options,
			     GError **error)
{
	words += g_strcmp0(words[0], "--") == 0;
	if (!listed && words[0] && !words[1] && names_core(words[0])) {
		options->core = words[0];
		return TRUE;
	}
	bool is_one = g_strv_length(words) + (listed ? g_strv_length(listed) : 0) == 1;
	g_autoptr(GArray) pids = is_one ? process_names_resolve(words, listed, false, error) : NULL;
	if (is_one && !pids)
		return FALSE;
	if (!pids || pids->len != 1)
		return usage_fail(error, "dump needs one pid, one name or one core file.\n"
					 "Give one, as in `profd dump 1234` or `profd dump core`. "
					 "A core says itself which program it is of.");
	options->pid = g_array_index(pids, pid_t, 0);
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

static json_object *ask_service(const char *socket, const struct dump_options *options,
				GError **error)
{
	g_auto(GStrv) folders = client_absolute_paths(options->naming.symbol_folders);
	Profd__V1__Dump ask = PROFD__V1__DUMP__INIT;
	ask.pid = options->pid;
	ask.is_private = options->is_private;
	ask.tasks = options->reads_tasks;
	ask.no_inline = options->naming.leave_out_inlined;
	ask.n_symbol_folders = g_strv_length(ask.symbol_folders = folders);
	g_autoptr(Profd__V1__Reply) reply =
		client_ask_once(client_socket_path(socket), REQUEST(DUMP, dump, &ask), error);
	json_object *dump = reply ? json_tokener_parse(reply->dump) : NULL;
	if (reply && !dump)
		g_set_error(error, REFUSAL, REASON(FAILED),
			    "the service's reply holds no dump.\nRestart the service.");
	return dump;
}

static json_object *take(const char *socket, struct dump_options *options, GError **error)
{
	bool suits_service = !options->collector || options->collector == &bpf_collector_type;
	if (options->core || !suits_service || !remote_is_wanted(socket))
		return take_locally(options, error);
	g_autoptr(GError) failure = NULL;
	g_autofree char *refusal = NULL;
	json_object *dump = ask_service(socket, options, &failure);
	if (dump)
		return dump;
	if (!remote_failure_is_final(socket, failure, &refusal))
		return take_locally(options, error);
	g_propagate_error(error, g_steal_pointer(&failure));
	return NULL;
}

int command_dump(int argc, char **argv)
{
	gboolean as_json = FALSE, is_private = FALSE, no_inline = FALSE, tasks = FALSE;
	g_auto(GStrv) folders = NULL;
	g_autofree char *socket = NULL;
	g_autofree char *collector = NULL;
	g_autofree char *frames = NULL;
	g_auto(GStrv) listed = NULL;
	const GOptionEntry entries[] = {
		PID_OPTION(&listed),
		{ "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object", NULL },
		{ "tasks", 0, 0, G_OPTION_ARG_NONE, &tasks,
		  "Also waiting goroutines and asyncio tasks", NULL },
		FRAMES_OPTION(&frames),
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
	g_autoptr(GOptionContext) context = g_option_context_new("PID|NAME|CORE");
	g_option_context_set_summary(context, "Show every thread's name, state and stack,\nof a "
					      "live process or from a core file.");
	g_option_context_add_main_entries(context, entries, NULL);
	g_autoptr(GError) error = NULL;
	if (!own_process_prepare(NULL, &error))
		return message_fail(error);
	g_auto(GStrv) words = options_parse(context, entries, argv, &error);
	struct dump_options options = { .naming = { .symbol_folders = (const char *const *)folders,
						    .leave_out_inlined = no_inline },
					.is_private = is_private,
					.reads_tasks = tasks };
	enum frame_view view;
	if (!words || !parse_target(words + 1, listed, &options, &error) ||
	    !backtrace_parse_view(frames, as_json, &view, &error) ||
	    !parse_collector(collector, &options.collector, &error) ||
	    !value_check_folders("--symbols", folders, &error))
		return message_fail(error);
	if (options.core && (collector || socket)) {
		message_print("%s is for a live process, not a core file.\nLeave it out.",
			      collector ? "--collector" : "--socket");
		return EXIT_WRONG_USAGE;
	}

	g_autoptr(json_object) dump = take(socket, &options, &error);
	if (!dump)
		return message_fail(error);
	g_autofree char *text = backtrace_spell(dump, as_json, view);
	fputs(text, stdout);
	return message_finish_output("dump");
}
