/* profd attach: profiles processes that are running. */
#include "daemon/cli/attach.h"

#include "base/text/messages.h"
#include "base/text/values.h"
#include "collectors/agent/selection.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/foreground.h"
#include "daemon/cli/own_process.h"
#include "stacks/target/scope.h"

/* The ptrace collector refuses such a process; the others work, but may find it standing still. */
static void mention_debuggers(const struct recording_options *options)
{
	const struct scope *scope = &options->sampling.scope;
	for (unsigned i = 0; i < scope->pid_count; i++) {
		g_autofree char *tracer = scope_describe_tracer(scope->pids[i]);
		if (tracer)
			message_print("%s. While a debugger holds it, it does not run.", tracer);
	}
}

static gboolean prepare_injection(struct recording_options *options, GError **error)
{
	const struct scope *scope = &options->sampling.scope;
	if (scope->kind != SCOPE_PROCESSES)
		return usage_fail(error, "--inject changes only processes that you name.\n"
					 "Give their pids or names in place of --all or --cgroup.");
	if (options->socket)
		return usage_fail(error,
				  "--inject works with your own rights, never the service's.\n"
				  "Leave out --socket.");
	if (!options->crashes.folder &&
	    !selection_needs_preload(&agent_collector_listening(options->events)->selected))
		return usage_fail(error, "--inject has nothing to record.\n"
					 "Add -e alloc, -e locks or --crash-dir DIR.");
	options->stays_local = true;
	return TRUE;
}

bool attach_words_are_sleep(char **words)
{
	if (g_strv_length(words) != 2)
		return false;
	g_autofree char *program = g_path_get_basename(words[0]);
	return g_str_equal(program, "sleep");
}

/* `sleep TIME` may end the words, behind the processes or an option that gives them. */
static gboolean take_sleep(struct recording_request *request, const struct scope_options *whom,
			   GError **error)
{
	guint count = g_strv_length(request->words);
	if (count < (scope_options_are_given(whom) ? 2 : 3) ||
	    !attach_words_are_sleep(request->words + count - 2))
		return TRUE;
	char **tail = request->words + count - 2;
	uint64_t duration;
	if (!g_str_has_prefix(tail[1], "inf")) {
		if (!value_parse_time("sleep", tail[1], &duration, error))
			return FALSE;
		/* To a request, 0 is no limit. */
		request->duration = CLAMP(duration, 1, request->duration ?: UINT64_MAX);
	}
	for (; *tail; tail++)
		g_clear_pointer(tail, g_free);
	return TRUE;
}

int attach_run(struct recording_request *request, struct scope_options *whom)
{
	g_autoptr(GError) error = NULL;
	if (!take_sleep(request, whom, &error) ||
	    !scope_options_apply(whom, "attach", request->words, &request->options, &error))
		return message_fail(error);
	if (request->injects && !prepare_injection(&request->options, &error))
		return message_fail(error);
	mention_debuggers(&request->options);
	managed_options_mention_start(&request->managed);
	g_autofree char *target = scope_describe(&request->options.sampling.scope);
	request->options.target = target;
	g_autoptr(output) output = output_open(request->output, request->format, &error);
	return output ? foreground_record(request, output, NULL, NULL) : (int)message_fail(error);
}

int command_attach(int argc, char **argv)
{
	g_autoptr(GOptionContext) context = g_option_context_new("PID|NAME...");
	g_option_context_set_summary(context,
				     "Profile running processes, with their children, until "
				     "Ctrl-C, --duration or their exit.");
	g_auto(scope_options) whom = { 0 };
	gboolean injects = FALSE;
	const GOptionEntry entries[] = {
		SCOPE_OPTIONS(&whom),
		SCOPE_RUNTIME_OPTION(&whom),
		{ "inject", 0, 0, G_OPTION_ARG_NONE, &injects,
		  "Load the agent into the named processes, for -e alloc, -e locks or --crash-dir",
		  NULL },
		{ 0 },
	};
	g_autoptr(GError) error = NULL;
	if (!own_process_prepare(NULL, &error))
		return message_fail(error);
	g_autoptr(recording_request) request =
		recording_request_parse(context, entries, NULL, argv, &error);
	if (!request)
		return message_fail(error);
	request->injects = injects;
	return attach_run(request, &whom);
}
