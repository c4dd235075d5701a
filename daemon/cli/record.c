/* profd record: starts a command and profiles it. */
#include "analysis/output/destination.h"
#include "base/account.h"
#include "base/text/messages.h"
#include "base/text/values.h"
#include "daemon/cli/agent_environment.h"
#include "daemon/cli/attach.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/foreground.h"
#include "daemon/cli/own_process.h"
#include "daemon/cli/runtime_option.h"
#include "stacks/target/scope.h"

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
			       const struct account *user, GError **error)
{
	struct recording_options *options = &request->options;
	const struct listening *listening = agent_collector_listening(options->events);
	struct launch launch = { .words = request->words,
				 .environment = g_get_environ(),
				 .wants_call_events =
					 event_set_has(&listening->selected, EVENT_method_enter),
				 .call_globs = request->managed.calls,
				 .coverage_globs = request->managed.coverage };
	if (user)
		launch.environment = account_adapt_environment(user, launch.environment);
	if (!runtime && managed_options_ask_for_mono(&request->managed))
		runtime = "auto,mono";
	options->leaves_runtimes_alone = runtime_option_is_none(runtime);
	bool is_ready =
		runtime_option_apply(runtime, &launch, &options->prepared_runtimes, error) &&
		agent_environment_add(&launch, listening, error);
	options->sampling.expected_engines = runtimes_engines(options->prepared_runtimes);
	if (is_ready)
		return launch.environment;
	g_strfreev(launch.environment);
	return NULL;
}

/* The earlier output moves away as the recording begins. */
static gboolean check_command_spared(char **words, const struct output *output, GError **error)
{
	g_autofree char *program = g_find_program_in_path(*words);
	const char *used = program && output_endangers(output, program) ? program : NULL;
	while (!used && *++words) {
		/* As in --input=FILE. */
		const char *value = strchr(*words, '=');
		if (output_endangers(output, *words))
			used = *words;
		else if (value && output_endangers(output, value + 1))
			used = value + 1;
	}
	return !used || usage_fail(error,
				   "writing %s would replace %s, which the command names.\n"
				   "Choose another name with -o.",
				   output_path(output), used);
}

static int record_command(struct recording_request *request, struct output *output,
			  struct command *command)
{
	request->options.sampling.scope =
		(struct scope){ .pids = &command->pid, .pid_count = 1, .starts_at_exec = true };
	g_autofree char *target = describe_command(request->words);
	request->options.target = target;
	inherited_files_close(output_path(output));

	g_autoptr(GError) error = NULL;
	struct witness witness;
	if (!witness_start(&witness, command->pid, &error))
		return message_fail(error);
	sigset_t ending = foreground_ending_signals();
	g_autoptr(relay) relay = relay_new(command->pid, witness, &ending, request->last);
	if (!relay_start(relay, &error))
		return message_fail(error);
	return foreground_record(request, output, command, relay);
}

/* Leaves *@user NULL where the command is to run as profd does. */
static gboolean find_user(const char *name, struct account **user, GError **error)
{
	if (!name)
		return TRUE;
	g_autoptr(account) found = account_find(name);
	if (!found)
		return usage_fail(error,
				  "--user cannot be \"%s\": there is no such user.\n"
				  "Give a name or a number that `getent passwd` knows.",
				  name);
	if (geteuid() == 0)
		*user = g_steal_pointer(&found);
	return !found || found->uid == geteuid() ||
	       file_fail(G_FILE_ERROR_PERM, error,
			 "only root can run a command as %s.\nRun with sudo.", name);
}

/* perf samples running processes for as long as a command runs, which is nearly always `sleep`. */
static int record_running(struct recording_request *request, struct scope_options *whom,
			  const char *user_name)
{
	if (!user_name && (!request->words[0] || attach_words_are_sleep(request->words)))
		return attach_run(request, whom);
	message_print("record either starts a command or samples what is running, not both.\n"
		      "Leave out %s; or run `profd attach -d TIME` with it, beside the command.",
		      whom->all	     ? "-a"
		      : whom->cgroup ? "--cgroup"
				     : "-p");
	return EXIT_WRONG_USAGE;
}

/* Sets @signal where profd is to die of one. */
static int record(char **argv, int *signal)
{
	g_auto(scope_options) whom = { 0 };
	g_autofree char *user_name = NULL;
	const GOptionEntry entries[] = {
		{ "runtime", 0, 0, G_OPTION_ARG_FILENAME, &whom.runtime,
		  "Runtimes to prepare the command for (default: auto; none adds no flags)",
		  "LIST" },
		{ "user", 0, 0, G_OPTION_ARG_FILENAME, &user_name, "Run the command as this user",
		  "NAME" },
		SCOPE_OPTIONS(&whom),
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new("-- COMMAND...");
	g_option_context_set_summary(
		context,
		"Start a command and profile it, with its children. "
		"Exits with the command's status.\n"
		"With -p, -a or --cgroup it is `attach`, and `-- sleep 10` gives the duration.");
	g_option_context_set_strict_posix(context, TRUE);
	g_autoptr(GError) error = NULL;
	struct inherited_state inherited;
	if (!own_process_prepare(&inherited, &error))
		return message_fail(error);
	g_autoptr(recording_request) request =
		recording_request_parse(context, entries, NULL, argv, &error);
	if (!request)
		return message_fail(error);
	if (scope_options_are_given(&whom))
		return record_running(request, &whom, user_name);
	if (!request->words[0]) {
		message_print("record needs a command.\nGive one, as in `profd record -- make`, or "
			      "profile a running process with `profd attach PID`.");
		return EXIT_WRONG_USAGE;
	}

	g_autoptr(account) user = NULL;
	if (!find_user(user_name, &user, &error))
		return message_fail(error);
	g_autoptr(output) output = output_open(request->output, request->format, &error);
	if (!output || !check_command_spared(request->words, output, &error) ||
	    !scope_check(&request->options.sampling.scope, &error))
		return message_fail(error);
	g_auto(GStrv) environment = make_environment(request, whom.runtime, user, &error);
	if (!environment)
		return message_fail(error);
	bool is_static = false;
	environment = agent_environment_suit(environment, request->words[0], &is_static);
	if (user && !agent_environment_check(environment, user, &error))
		return message_fail(error);
	if (is_static)
		agent_collector_expect_static_command(request->options.events);
	relay_block_signals();
	g_autofree struct command *command =
		command_prepare(request->words, environment, &inherited, user,
				path_names_standard_output(request->output), &error);
	if (!command)
		return message_fail(error);
	request->options.command = request->words[0];
	request->options.environment = environment;
	int status = record_command(request, output, command);
	command_reap(command);
	/* A shell ends its loop or script only if Ctrl-C has killed the job. */
	if (status == EXIT_DONE || command->signal == SIGINT)
		*signal = command->signal;
	return status ?: command->status;
}

int command_record(int argc, char **argv)
{
	int signal = 0, status = record(argv, &signal);
	if (signal)
		die_of_signal(signal);
	return status;
}
