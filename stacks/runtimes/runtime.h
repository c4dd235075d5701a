/* What profd knows of one runtime. Each has a folder here, and a row in table.c. */
#pragma once

#include "stacks/runtimes/jit/store.h"
#include "stacks/runtimes/launch.h"
#include "stacks/runtimes/managed/reader.h"
#include "stacks/unwind/runtime_unwinder.h"

/* Talks to the runtime's processes for as long as a recording lasts. */
struct runtime_client {
	/* Before sampling begins, for some seconds at most. Returns what the others take, or NULL.
	 * @is_expected: the scope is a command that is likely to start this runtime. */
	void *(*open)(const struct scope *scope, bool is_expected, bool wants_events,
		      GError **error);
	/* After the collector's start: follows @store's processes from GLib's main loop. */
	void (*start)(void *client, struct jit_store *store);
	/* After the last sample: gets the last names, within some seconds. */
	void (*finish)(void *client);
	void (*free)(void *client);
};

/* All but the name may be zero. */
struct runtime {
	/* As --runtime takes it. */
	const char *name;
	/* Globs for the names of its programs and launchers, and of libraries that only it maps.
	 * Each list ends with NULL. */
	const char *const *programs, *const *libraries;

	/* How its stacks are walked and named. */

	/* For one whose own frames are read from outside. It is told by what a file holds; the
	 * globs only say which files to look at before any stack has passed through them. */
	const struct managed_reader *reader;
	const char *const *usual_files;
	/* For its code in ELF files, and for that which it compiles as it runs. */
	runtime_unwinder_finder *unwinder_of;
	struct jit_dialect dialect;
	/* Before the first walk through a process's compiled code, once the dialect is set and the
	 * files have been looked for. The time for a hint. The pid of a core's process may be a
	 * stranger's. */
	void (*meet)(struct jit_process *jit);
	const struct runtime_client *client;
	/* For a dump: asks any live @process that runs it for its code. Blocks. */
	void (*list_code)(struct jit_store *store, struct process *process);
	/* For one that has tasks of its own, which it runs on few threads. */
	const struct task_reader_type *tasks;

	/* What `profd record` does to a command. */

	/* For a runtime whose programs can have any name: whether the file at @path is one. */
	bool (*is_launcher)(const char *path);
	/* Returns what it did, for the user; or NULL. */
	char *(*prepare)(struct launch *launch);
	/* For any command, where events or crashes are wanted: has it load profd's profiler. */
	void (*add_profiler)(struct launch *launch);
};
