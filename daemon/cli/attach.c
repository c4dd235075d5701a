/* profd attach: profiles processes that are running. */
#include "base/text/messages.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/foreground.h"
#include "daemon/cli/own_process.h"
#include "daemon/cli/scope_options.h"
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

int command_attach(int argc, char **argv)
{
	g_autoptr(GOptionContext) context = g_option_context_new("PID...");
	g_option_context_set_summary(context,
				     "Profile running processes, with their children, until "
				     "Ctrl-C, --duration or their exit.");
	g_auto(scope_options) whom = { 0 };
	scope_options_add(&whom, context);
	g_autoptr(GError) error = NULL;
	if (!own_process_prepare(NULL, &error))
		return message_fail(error);
	g_autoptr(recording_request) request =
		recording_request_parse(context, NULL, NULL, argv, &error);
	if (!request ||
	    !scope_options_apply(&whom, "attach", request->words, &request->options, &error))
		return message_fail(error);
	mention_debuggers(&request->options);
	managed_options_mention_start(&request->managed);
	g_autofree char *target = scope_describe(&request->options.sampling.scope);
	request->options.target = target;
	g_autoptr(output) output = output_open(request->output, request->format, &error);
	return output ? foreground_record(request, output, NULL, NULL) : (int)message_fail(error);
}
