/* The lists of one process's code. Its perf map and its jitdump are found inside its namespaces. */
#pragma once

#include "stacks/runtimes/jit/code_file.h"
#include "stacks/target/process.h"

/* Streams in which a runtime tells profd of its code: all that there was, and what comes. */
struct code_traces {
	code_reader *read;
	function_finder *find_function;
	/* Descriptors; either may be -1. */
	int rundown, loads;
};

struct code_files {
	struct jit_store *store;
	struct process *process;
	struct code_map *map;
	/* As the process knows itself, and as profd's namespace knows its user. */
	pid_t own_pid;
	uid_t user;
	int64_t clock_lead;
	/* NULL while there is none. */
	struct code_file *perf_map, *jitdump;
	/* From struct code_traces. */
	struct code_file *rundown, *loads;
	function_finder *find_function;
	/* What they have lately told of; NULL without them. */
	struct code_history *history;
	/* The perf map lists the code of one moment: its runtime is known to write it so, or has
	 * closed it. */
	bool has_snapshot;
	/* That of the perf map, which outlasts the file. */
	uint32_t edition;
	/* Set when the perf map or the jitdump gives an entry. */
	bool has_news;
	bool has_told_refusal;
};

void code_files_init(struct code_files *files, struct jit_store *store, struct process *process,
		     struct code_map *map);
void code_files_clear(struct code_files *files);

/* Closes those that the process itself wrote. */
void code_files_close_found(struct code_files *files);

/* Once. Takes the descriptors over. */
void code_files_give_traces(struct code_files *files, struct code_traces traces);

/* Looks for files that are not yet open. @snapshot_command is the dialect's. */
void code_files_search(struct code_files *files, const char *snapshot_command);

/* Whether only an earlier snapshot lists @code, which has been freed since. */
bool code_files_have_dropped(const struct code_files *files, const struct jit_code *code);

/* Reads about @budget bytes of each. False where more is left. */
bool code_files_read(struct code_files *files, size_t budget);
