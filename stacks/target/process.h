/* A process and its threads, as they were at the timeline's present. */
#pragma once

#include "stacks/frame.h"
#include "stacks/target/address_space.h"
#include "stacks/target/memory.h"
#include "stacks/target/procfs.h"

/* What all processes of a recording share. */
struct process_commons {
	struct image_store *images;
	GPtrArray *root_folders;
};

/* Sets the image and the bias of a mapping that has a path. */
struct image_finder {
	void (*find)(struct image_finder *finder, struct mapping *mapping);
};

/* Sampled CPU time that no reading of the kernel's count has held yet. Outlasts an exec. */
struct unread_time {
	/* When the process's count was last read, and whether it then ignored SIGCHLD. */
	uint64_t since;
	bool ignores_children;
	/* Its own and its reaped children's; the same once it has ended with no target to reap it.
	 */
	uint64_t sampled, orphaned;
};

/* One program in one process: an exec makes a new one. Counted by references. */
struct process {
	/* First, so that it finds the rest. Use `memory`. */
	struct target_memory live_memory;
	/* The live process's, which does not notice, unless it was given another. It keeps no
	 * bytes. Where a read of the live one gives nothing, errno says why. */
	struct target_memory *memory;
	pid_t pid, parent_pid;
	/* On CLOCK_BOOTTIME, as procfs gives it. */
	uint64_t start_time;
	uint32_t exec_count;
	char name[TASK_NAME_SIZE];
	/* NULL until thread_describe(), and where they could not be read. */
	char **arguments;
	bool is_described;
	/* As procfs last showed it, for collectors that get no record of an exec. */
	uint64_t program_mark;
	/* Rises when the name changes. */
	uint32_t version;
	struct sink_memo memo;

	struct address_space space;
	/* NULL but for the process of a core file, of which procfs knows nothing. */
	struct image_finder *finder;
	/* NULL until some of its code may be a copy of a file's. */
	struct loaded_files *loaded_files;
	/* NULL until it is found to compile code as it runs. The JIT store owns it. */
	struct jit_process *jit;
	/* NULL until it is found to have a runtime that is read from outside, which the managed
	 * store owns; and the bias of its mapping. */
	struct runtime_file *runtime_file;
	uint64_t runtime_bias;
	/* Its files' names have been searched for one. */
	bool has_sought_runtime;
	/* NULL until it is found to have an engine, which the engine store owns; and how many
	 * mappings it had when their names were last searched for one. */
	struct engine *engine;
	uint32_t mappings_at_engine_search;
	/* When the mappings were last read from procfs. They say nothing of earlier times. */
	uint64_t read_time;
	/* The remap watch's: when they were last compared with procfs, or the process began. */
	uint64_t compared_time;
	/* When a record last told of executable memory that has no file. */
	uint64_t anonymous_code_time;
	bool awaits_comparison, has_noted_remap;
	/* A copy of a file's code was found to have been written over, and no note has said so. */
	bool has_overwritten_copy;
	/* The kernel refused the last reading of its mappings. */
	bool has_closed_mappings;
	/* When the stack that is being built for it was taken; 0 for now. */
	uint64_t stack_time;
	/* Records of it may have been lost, so they must be read again before they are used. */
	bool is_in_doubt;
	/* It is profd's own child, which has not yet become the command. */
	bool is_before_command;
	/* It was seen to begin as a copy of its parent, and has made no exec. */
	bool is_forked;
	/* It is outside the scope's cgroup, and followed only in case it joins. */
	bool is_stranger;
	/* Its last thread has exited, or it has made an exec. */
	bool has_ended;
	/* When it made that exec, or 0. */
	uint64_t exec_time;
	struct unread_time unread;

	const struct process_commons *commons;
	struct root_folder *root;
	/* NULL but in a worker of the service. */
	struct closed_memory *closed_memory;
	/* Of struct thread, by tid, while the process table knows them. */
	GHashTable *threads;
	unsigned live_threads;
	/* The thread that last stood in for an exited main thread, or 0. */
	pid_t stand_in;
};

struct thread {
	struct process *process;
	pid_t tid;
	/* Empty until thread_describe(), for a thread that is older than the recording. */
	char name[TASK_NAME_SIZE];
	uint32_t version;
	struct sink_memo memo;
	/* When it was found to be in the scope. */
	uint64_t known_since;
	/* 0 while it lives. */
	uint64_t exit_time;
	/* Its present labels: a GRcBox that needs no clearing, or NULL. */
	void *labels;
	/* It is no thread, and stands for tasks that no thread is running. Its tid is 0. */
	bool holds_tasks;
};

struct process *process_new(const struct process_commons *commons, pid_t pid, uint64_t time);
struct process *process_ref(struct process *process);
void process_unref(struct process *process);

struct thread *thread_new(struct process *process, pid_t tid, const char *name);
struct thread *thread_ref(struct thread *thread);
void thread_unref(struct thread *thread);

/* The text of its maps file, to be freed; or NULL with errno set. */
char *process_maps(const struct process *process);
/* Reads the mappings from procfs. False, with errno set, where that fails. */
bool process_read_mappings(struct process *process);
void process_read_root(struct process *process);

/* Reads the names that cost a look at procfs, unless that is done. */
void thread_describe(struct thread *thread);
void thread_rename(struct thread *thread, const char *name);

/* Fills in the frame that @address names, and returns its mapping; NULL outside code.
 * Opens the mapping's file at the first use. */
struct mapping *process_locate(struct process *process, struct process_address address,
			       struct frame *frame);
