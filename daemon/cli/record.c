/* profd record: starts a command and profiles it. */
#include <sys/stat.h>

#include "collectors/process/scope.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/foreground.h"
#include "daemon/cli/runtime_option.h"
#include "daemon/export/destination.h"
#include "daemon/recording/agent_environment.h"
#include "daemon/text/messages.h"
#include "daemon/text/values.h"

#define LONGEST_DESCRIPTION 120

static char *describe_command(char **words)
{
	g_autofree char *joined = g_strjoinv(" ", words);
	g_autofree char *text = g_strdelimit(g_utf8_make_valid(joined, -1), "\n", ' ');
	if (g_utf8_strlen(text, -1) <= LONGEST_DESCRIPTION)
		return g_steal_pointer(&text);
	g_autofree char *start = g_utf8_substring(text, 0, LONGEST_DESCRIPTION);
	return g_strconcat(start, "...", NULL);
}

static char **make_environment(struct recording_request *request, const char *runtime,
			       GError **error)
{
	struct recording_options *options = &request->options;
	struct launch launch = { .words = request->words,
				 .environment = g_get_environ(),
				 .listening = ring_collector_listening(options->events),
				 .call_globs = request->managed.calls,
				 .coverage_globs = request->managed.coverage };
	if (!runtime && managed_options_ask_for_mono(&request->managed))
		runtime = "auto,mono";
	if (runtime_option_apply(runtime, &launch, &options->prepared_runtimes, error)) {
		options->leaves_runtimes_alone = runtime_option_is_none(runtime);
		return agent_environment_add(launch.environment, launch.listening,
					     launch.runtime_raises_events, error);
	}
	g_strfreev(launch.environment);
	return NULL;
}

static bool is_same_file(const struct stat *file, const char *path)
{
	struct stat other;
	return path && stat(path, &other) == 0 && other.st_dev == file->st_dev &&
	       other.st_ino == file->st_ino;
}

/* The earlier output moves away as the recording begins. */
static gboolean check_command_spared(char **words, const char *output, GError **error)
{
	struct stat file;
	if (!output || path_names_standard_output(output) || stat(output, &file) < 0 ||
	    !S_ISREG(file.st_mode))
		return TRUE;
	g_autofree char *program = g_find_program_in_path(*words);
	bool is_used = is_same_file(&file, program);
	while (!is_used && *++words)
		is_used = is_same_file(&file, *words);
	return !is_used || usage_fail(error,
				      "writing %s would replace a file that the command names.\n"
				      "Choose another name with -o.",
				      output);
}

int command_record(int argc, char **argv)
{
	g_autofree char *runtime = NULL;
	const GOptionEntry entries[] = {
		{ "runtime", 0, 0, G_OPTION_ARG_FILENAME, &runtime,
		  "Runtimes to prepare the command for (default: auto; none adds no flags)",
		  "LIST" },
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new("-- COMMAND...");
	g_option_context_set_summary(context, "Start a command and profile it, with its children. "
					      "Exits with the command's status.");
	g_option_context_set_strict_posix(context, TRUE);
	g_autoptr(GError) error = NULL;
	g_autoptr(recording_request) request =
		recording_request_parse(context, entries, argv, &error);
	if (!request)
		return message_fail(error);
	if (!request->words[0]) {
		message_print("record needs a command.\nGive one, as in `profd record -- make`, or "
			      "profile a running process with `profd attach PID`.");
		return EXIT_WRONG_USAGE;
	}

	struct scope *scope = &request->options.sampling.scope;
	if (!check_command_spared(request->words, request->output, &error) ||
	    !scope_check(scope, &error))
		return message_fail(error);
	g_auto(GStrv) environment = make_environment(request, runtime, &error);
	if (!environment)
		return message_fail(error);
	g_autoptr(command) command = command_prepare(
		request->words, environment, path_names_standard_output(request->output), &error);
	if (!command)
		return message_fail(error);
	*scope = (struct scope){ .pids = &command->pid, .pid_count = 1, .starts_at_exec = true };
	g_autofree char *target = describe_command(request->words);
	request->options.target = target;
	return foreground_record(request, command);
}
