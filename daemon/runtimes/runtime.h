/* The managed runtimes that profd knows. Adding one is a file and a row in runtime.c. */
#pragma once

#include "collectors/agent/listener.h"
#include "daemon/runtimes/invocation.h"
#include "stacks/runtimes/jit/store.h"

/* A command that `profd record` is about to start. */
struct launch {
	char **words;
	/* Owned; NULL unless the command is to be started with other words. */
	char **changed_words;
	/* Owned, and changed with g_environ_setenv(). */
	char **environment;
	const struct listening *listening;
	/* Of --calls and --coverage, with no spaces, commas or quotes in them; or NULL. */
	char **call_globs, **coverage_globs;
	/* For prepare(): --runtime names this runtime, so the command's children need it too. */
	bool is_named;
	/* Set by a runtime whose own events the preload library would only repeat. */
	bool runtime_raises_events;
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
	 * prepared it, and knows how it was started. */
	void (*meet)(struct jit_process *jit, const struct invocation *prepared);
	/* Whether a process writes these only because of prepare(). In doubt, a file is the user's.
	 */
	bool (*is_map_ours)(const struct invocation *invocation);
	bool (*are_logs_ours)(const struct invocation *invocation);
	void (*remove_logs)(const char *folder, pid_t pid);
};

/* Ends with NULL. */
extern const struct runtime *const runtimes[];

/* A bit for each row. */
typedef uint32_t runtime_set;

bool runtime_set_has(runtime_set set, const struct runtime *runtime);

/* The runtime that @process runs, by its mappings; or -1. */
int runtime_of_process(const struct process *process);
int runtime_of_pid(pid_t pid);

/* Whether preparing any of @set makes it write files. */
bool runtimes_leave_files(runtime_set set);

/* For meet(): whether to tell the user how to get names. A fork on its way to an exec needs none.
 */
bool runtime_needs_hint(const struct jit_process *jit);

/* Whether @word names a program that runs the rest of its words as a command. */
bool runtime_is_wrapper(const char *word);

/* Those that the command @words needs prepared, as far as can be told. */
runtime_set runtimes_of_command(char **words);

/* For prepare(): the index of the word that certainly starts a program which one of @globs names,
 * as profd's own PATH finds it; or -1. */
int launch_find_program(const struct launch *launch, const char *const *globs);

/* For prepare(): runs @words out of sight, with the command's environment but for @settings, each
 * NAME=VALUE. False where that exits with a failure. */
bool launch_probe(const struct launch *launch, const char *const *words,
		  const char *const *settings);

/* For prepare(): puts @words before those in a variable, so that the user's own still win. */
void launch_add_options(struct launch *launch, const char *variable, const char *words);

extern const struct runtime dotnet_runtime, java_runtime, mono_runtime, node_runtime;
