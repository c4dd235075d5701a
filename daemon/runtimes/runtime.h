/* The managed runtimes that profd knows. Adding one is a file and a row in runtime.c. */
#pragma once

#include "collectors/ring/listener.h"
#include "collectors/runtime/jit_process.h"
#include "daemon/runtimes/invocation.h"

/* A command that `profd record` is about to start. */
struct launch {
	char **words;
	/* Owned, and changed with g_environ_setenv(). */
	char **environment;
	const struct listening *listening;
	/* Of --calls and --coverage, with no spaces, commas or quotes in them; or NULL. */
	char **call_globs, **coverage_globs;
	/* Set by a runtime whose own events the preload library would only repeat. */
	bool runtime_raises_events;
};

/* A process of a runtime that this recording prepared. */
struct prepared_process {
	const struct process *process;
	/* Its own, or that of the program that started it. NULL where neither is known. */
	const struct invocation *invocation;
	/* That of the recording's command, or NULL. */
	const struct invocation *command;
	/* The command's first working folder, or -1. */
	int command_folder;
};

struct runtime {
	/* As --runtime takes it. */
	const char *name;
	/* Globs for the names of its programs and launchers, and of libraries that only it maps.
	 * Each list ends with NULL. */
	const char *const *programs, *const *libraries;
	struct jit_dialect dialect;

	/* Each of the rest may be NULL. */

	/* For a runtime whose programs can have any name: whether the file at @path is one. */
	bool (*is_launcher)(const char *path);
	/* Sets @said to what it did, for the user, or leaves it NULL. */
	gboolean (*prepare)(struct launch *launch, char **said, GError **error);
	/* Before the first walk through a process's compiled code, once the dialect is set and the
	 * files have been looked for. The place for a hint. @prepared is NULL unless this recording
	 * prepared it. */
	void (*meet)(struct jit_process *jit, const struct prepared_process *prepared);
	/* When the process has ended, or the recording has. In doubt, a file is the user's. */
	void (*clean_up)(const struct prepared_process *prepared);
};

/* Ends with NULL. */
extern const struct runtime *const runtimes[];

/* A bit for each row. */
typedef uint32_t runtime_set;

/* The runtime that @process runs, by its mappings; or -1. */
int runtime_of_process(const struct process *process);

/* For meet(): whether to tell the user how to get names. A fork on its way to an exec needs none.
 */
bool runtime_needs_hint(const struct jit_process *jit);

/* For clean_up(). @folder is as the process sees it: the service's own /tmp is read-only. */
void runtime_remove_file(const struct prepared_process *prepared, const char *folder,
			 const char *name);

/* Whether @word names a program that runs the rest of its words as a command. */
bool runtime_is_wrapper(const char *word);

/* Those that the command @words needs prepared, as far as can be told. */
runtime_set runtimes_of_command(char **words);

/* For prepare(): puts @words before those in a variable, so that the user's own still win. */
void launch_add_options(struct launch *launch, const char *variable, const char *words);

extern const struct runtime dotnet_runtime, java_runtime, mono_runtime, node_runtime;
