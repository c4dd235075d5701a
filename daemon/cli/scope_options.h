/* How `attach` and `top` are told whom to sample: pids, names, --cgroup or --all. */
#pragma once

#include "daemon/cli/process_names.h"
#include "daemon/recording/recording.h"

typedef struct scope_options {
	char *cgroup, *runtime;
	GStrv listed;
	gboolean all;
	/* What the scope borrows. */
	GArray *pids;
	char *folder;
} scope_options;

void scope_options_clear(struct scope_options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scope_options, scope_options_clear)

/* Entries for a command's table of options. */
#define SCOPE_OPTIONS(options)                                           \
	PID_OPTION(&(options)->listed),                                  \
		{ "cgroup",                                              \
		  0,                                                     \
		  0,                                                     \
		  G_OPTION_ARG_FILENAME,                                 \
		  &(options)->cgroup,                                    \
		  "Profile the processes in and below a cgroup",         \
		  "PATH" },                                              \
	{                                                                \
		"all", 'a', 0, G_OPTION_ARG_NONE, &(options)->all,       \
			"Profile every process that profd can see", NULL \
	}
#define SCOPE_RUNTIME_OPTION(options)                                                           \
	{                                                                                       \
		"runtime", 0, 0, G_OPTION_ARG_FILENAME, &(options)->runtime,                    \
			"Whether to ask .NET for names and events (default: auto)", "auto|none" \
	}

static inline bool scope_options_are_given(const struct scope_options *options)
{
	return options->listed || options->cgroup || options->all;
}

/* Fills the scope of @recording from the options and the pids and names in @words, and checks that
 * it can be profiled. */
gboolean scope_options_apply(struct scope_options *options, const char *command, char **words,
			     struct recording_options *recording, GError **error);
