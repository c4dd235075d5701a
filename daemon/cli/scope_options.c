/* Turns pids, names, a cgroup's name or --all into a scope. */
#include "daemon/cli/scope_options.h"

#include "base/text/values.h"
#include "stacks/target/scope.h"

void scope_options_clear(struct scope_options *options)
{
	g_clear_pointer(&options->pids, g_array_unref);
	g_strfreev(options->listed);
	g_free(options->cgroup);
	g_free(options->runtime);
	g_free(options->folder);
}

static gboolean check_one_kind(const struct scope_options *options, const char *command,
			       GError **error)
{
	int kinds = (options->pids->len > 0) + (options->cgroup != NULL) + options->all;
	if (kinds == 0)
		return usage_fail(error,
				  "%s needs a pid or a name.\nGive one, as in `profd %s 1234`; "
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
	options->pids = process_names_resolve(words, options->listed, true, error);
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
