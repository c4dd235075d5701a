/* Turns pids, a cgroup's name or --all into a scope. */
#include "daemon/cli/scope_options.h"

#include "base/text/values.h"
#include "stacks/target/scope.h"

void scope_options_clear(struct scope_options *options)
{
	g_clear_pointer(&options->pids, g_array_unref);
	g_free(options->cgroup);
	g_free(options->runtime);
	g_free(options->folder);
}

void scope_options_add(struct scope_options *options, GOptionContext *context)
{
	const GOptionEntry entries[] = {
		{ "cgroup", 0, 0, G_OPTION_ARG_FILENAME, &options->cgroup,
		  "Profile the processes in and below a cgroup", "PATH" },
		{ "all", 0, 0, G_OPTION_ARG_NONE, &options->all,
		  "Profile every process that profd can see", NULL },
		{ "runtime", 0, 0, G_OPTION_ARG_FILENAME, &options->runtime,
		  "Whether to ask .NET for names and events (default: auto)", "auto|none" },
		{ 0 },
	};
	g_option_context_add_main_entries(context, entries, NULL);
}

static gboolean check_one_kind(const struct scope_options *options, const char *command,
			       GError **error)
{
	int kinds = (options->pids->len > 0) + (options->cgroup != NULL) + options->all;
	if (kinds == 0)
		return usage_fail(error,
				  "%s needs a pid.\nGive one, as in `profd %s 1234`; "
				  "or --cgroup PATH, or --all.",
				  command, command);
	return kinds == 1 || usage_fail(error, "pids, --cgroup and --all exclude each other.\n"
					       "Give one of them.");
}

gboolean scope_options_apply(struct scope_options *options, const char *command, char **words,
			     struct recording_options *recording, GError **error)
{
	if (!value_parse_either("--runtime", options->runtime, "auto", "none",
				&recording->leaves_runtimes_alone, error))
		return FALSE;

	struct scope *scope = &recording->sampling.scope;
	options->pids = value_parse_pids(words, error);
	if (!options->pids || !check_one_kind(options, command, error))
		return FALSE;
	if (options->cgroup && !(options->folder = scope_find_cgroup(options->cgroup, error)))
		return FALSE;
	*scope = (struct scope){
		.kind = options->cgroup ? SCOPE_CGROUP
			: options->all	? SCOPE_ALL
					: SCOPE_PROCESSES,
		.pids = (const pid_t *)options->pids->data,
		.pid_count = options->pids->len,
		.cgroup = options->folder,
	};
	return scope_check(scope, error);
}
